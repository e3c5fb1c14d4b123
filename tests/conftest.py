"""Options, markers and fixtures of the end-to-end tests.

Tests run against the stand-ins, or with --gpu against NVIDIA's libraries. An unmarked test must hold for both.
"""

import fcntl
import importlib
import itertools
import os
import shlex
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import pytest

pytest.register_assert_rewrite("checks", "collecting", "faults", "findings_checks", "harness")

from harness import PATIENCE_S, Recorder  # noqa: E402

TESTS = Path(__file__).resolve().parent


def pytest_addoption(parser):
    parser.addoption("--build", default="build", metavar="DIR", help="the build directory to test")
    parser.addoption("--gpu", action="store_true", help="use NVIDIA's libraries and a real GPU, not the stand-ins")


def pytest_configure(config):
    # A shell's background job ignores it, and so would the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "standin: needs the stand-ins, or no GPU; skipped with --gpu")
    config.addinivalue_line("markers", "gpu: needs a real GPU; skipped without --gpu")
    config.addinivalue_line("markers", "servers: needs a real third-party server; `make test-servers` runs these")
    config.addinivalue_line("markers", "alone: with --gpu, no other test runs beside it")


def pytest_ignore_collect(collection_path, config):
    return True if collection_path == TESTS / "gpu" and not config.getoption("--gpu") else None


def pytest_collection_modifyitems(config, items):
    marker, reason = ("standin", "needs the stand-ins") if config.getoption("--gpu") else ("gpu", "needs --gpu")
    for item in items:
        if item.get_closest_marker(marker):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def turn_on_the_gpu(request, tmp_path_factory):
    """Processes share a GPU in time slices, which a test of where its time went would see."""
    if not (request.config.getoption("--gpu") and hasattr(request.config, "workerinput")):
        yield
        return
    with (tmp_path_factory.getbasetemp().parent / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def build(pytestconfig):
    path = Path(pytestconfig.getoption("--build")).resolve()
    if not (path / "warptape").exists():
        pytest.fail(f"{path}/warptape is missing: build it, or name another directory with --build", pytrace=False)
    return path


@pytest.fixture
def without_thread_sanitizer(build):
    """For tests that start no thread, or that ThreadSanitizer's own thread and temporary file would upset."""
    if "WARPTAPE_SANITIZE:STRING=thread" in (build / "CMakeCache.txt").read_text():
        pytest.skip("not under ThreadSanitizer")


@pytest.fixture
def without_sanitizers(build):
    """A sanitized library cannot be loaded into a program that is not, such as Python."""
    if "WARPTAPE_SANITIZE:STRING=\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("not under a sanitizer")


@pytest.fixture
def record(build, tmp_path, pytestconfig):
    """`record(*command, options=[...], env={...}, timeout=...)` gives a harness.Run.

    The test fails if it leaves a ring or a writer behind, or if any process has a sanitizer report.
    """
    recorder = Recorder(build, tmp_path, pytestconfig.getoption("--gpu"))
    yield recorder
    if problems := recorder.close():
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture(scope="session")
def play(build):
    """`play(script)` is the command that plays a script; tests/programs/play.c describes the language."""
    return lambda script, program="play": [str(build / "tests/programs" / program), *shlex.split(script)]


@pytest.fixture(scope="session")
def package(build):
    """The folder from which the built Python package is imported."""
    if "WARPTAPE_SANITIZE:STRING=\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("the Python package is not built under a sanitizer")
    if not (build / "python/warptape/__init__.py").exists():
        pytest.fail(f"{build} lacks the Python package: install Python's headers, and build again", pytrace=False)
    return build / "python"


@pytest.fixture(scope="session")
def warptape(package):
    """The built package, imported into the tests' own process. To record, use the `python` fixture."""
    sys.path.insert(0, str(package))
    return importlib.import_module("warptape")


@pytest.fixture(scope="session")
def sass(warptape):
    """Its matchers of machine code."""
    return importlib.import_module("warptape.testing.sass")


@pytest.fixture(params=["3.10", "3.11", "3.12", "3.13", "3.14"])
def each_python(request):
    """The path of each supported interpreter that is installed, by the system or by pyenv."""
    version = request.param
    paths = [sys.executable] if sys.version.startswith(f"{version}.") else []
    paths += Path.home().glob(f".pyenv/versions/{version}.*[0-9]/bin/python")
    paths += filter(None, [shutil.which(f"python{version}", path=os.defpath)])
    return paths[0] if paths else pytest.skip(f"Python {version} is not installed")


@pytest.fixture
def python(package, record, tmp_path):
    """`python(source, *arguments)` runs a script in tmp_path, checks its exit status, and gives a harness.Run.

    `source` is text or a Path. The script can import `warptape`, and `driver` of tests/programs. The run's recording is
    tmp_path/"run", where warptape.record() puts it by default. `mode` is "record" or "watch" to run under that
    launcher, with `options`. With `wait=False` it returns at once. `env` and `standins` are as for `record`.
    """
    numbers = itertools.count()

    def run(source, *arguments, mode=None, interpreter=sys.executable, status=0, wait=True, timeout=PATIENCE_S, **how):
        script = source
        if not isinstance(source, Path):
            script = tmp_path / f"script{next(numbers)}.py"
            script.write_text(textwrap.dedent(source))
        path = how.setdefault("path", tmp_path / "run")
        folders = [package, TESTS / "programs", os.environ.get("PYTHONPATH")]
        variables = {"PYTHONPATH": ":".join(map(str, filter(None, folders))), "PYTHONUNBUFFERED": 1}
        how["env"] = variables | {"PYTHONFAULTHANDLER": 1, "WARPTAPE_OUTPUT": path} | how.get("env", {})
        command = (interpreter, script, *arguments)
        started = record.start(*command, mode=mode, **how) if mode else record.spawn(*command, **how)
        if wait:
            assert started.finish(timeout).returncode == status or status is None, started.stderr
        return started

    return run


@pytest.fixture(scope="session")
def testing(warptape):
    return importlib.import_module("warptape.testing")


@pytest.fixture
def surroundings(record, monkeypatch):
    """Gives this process the variables of the test's commands, for code that starts commands by itself."""
    environment = record.environment()
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(record.folder)
