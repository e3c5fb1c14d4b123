"""The exceptions of warptape. Each is an `Error`, and most are also the built-in exception that one would expect.

An argument of the wrong type raises a plain `TypeError`.
"""

__all__ = [
    "Error",
    "FormatError",
    "NoSuchFileError",
    "NotFoundError",
    "StateError",
    "SystemCallError",
    "UnavailableError",
    "UsageError",
    "VersionError",
]


class Error(Exception):
    """The message names the thing, the cause and, where there is one, the remedy."""


class SystemCallError(Error, OSError):
    """A call to the system, the driver or CUPTI failed."""


class NoSuchFileError(SystemCallError, FileNotFoundError):
    """There is nothing at the path."""


class FormatError(Error, ValueError):
    """The input is not what it should be."""


class VersionError(Error):
    """The input comes from a later release, or a library is too old."""


class UsageError(Error, ValueError):
    """An argument has a wrong value."""


class NotFoundError(Error, LookupError):
    """The input is sound, but lacks what was asked for."""


class StateError(Error, RuntimeError):
    """Not now: a recording is running already, or none is."""


class UnavailableError(Error, RuntimeError):
    """This machine or process cannot trace a GPU."""


# enum wt_error_code
_BY_CODE: dict[int, type[Exception]] = {
    1: MemoryError,
    2: SystemCallError,
    3: FormatError,
    4: VersionError,
    5: UsageError,
    6: NotFoundError,
    7: StateError,
    8: UnavailableError,
}


def _from_code(code: int, message: str) -> Exception:
    return _BY_CODE.get(code, Error)(message)
