"""`python -m warptape ...` is the `warptape` command, for when that is not on the path.

It also tells a C or C++ build where this installation is, with `--cmake-dir` or `--pkgconfig-dir`.
"""

import os
import signal
import sys

from warptape import _places

_FOLDERS = {"--cmake-dir": "cmake/warptape/warptape-config.cmake", "--pkgconfig-dir": "pkgconfig/warptape.pc"}


def _main(arguments: list[str]) -> None:
    if len(arguments) == 1 and arguments[0] in _FOLDERS:
        print(_places.library(_FOLDERS[arguments[0]]).parent)
        return
    command = _places.command()
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, ["warptape", *arguments])


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"warptape: {error}")
