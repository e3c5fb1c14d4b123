"""`warptape record --torch` and `--python` put this folder, and nothing else, on the job's PYTHONPATH.

Every Python of the job runs it, so it keeps to syntax that Python 2 accepts.
"""

import os
import sys


def _is_on(variable):
    return os.environ.get(variable) == "1"


def _can_load_extensions():
    free_threaded = "t" in getattr(sys, "abiflags", "")
    return sys.version_info >= (3, 10) and sys.implementation.name == "cpython" and not free_threaded


def _attach(package_folder):
    """Loads the launcher's package under a name of its own, so that `import warptape` means what it did before."""
    package = sys.modules["_warptape_launcher"] = type(sys)("_warptape_launcher")
    package.__path__ = [package_folder]
    __import__("_warptape_launcher.origins")
    package.origins._attach(_is_on("WARPTAPE_TORCH"))


def _run_the_jobs_own():
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)  # The import that runs us expects to find a module there.


def _main():
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    asked = _is_on("WARPTAPE_TORCH") or _is_on("WARPTAPE_PYTHON")
    try:
        if asked and _can_load_extensions() and "_warptape_launcher" not in sys.modules:
            _attach(os.path.dirname(here))
    except Exception:  # The recorder says so if this process comes to launch a kernel.
        sys.modules.pop("_warptape_launcher.origins", None)
    _run_the_jobs_own()


_main()
