"""Turns Python values into the text of the command's flags. The library's one parser then judges that text."""

import datetime
import operator
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ._library import recorder
from .errors import UsageError

_KINDS = recorder.option_kinds() | dict.fromkeys(("engines", "kernel", "metrics", "pm-metrics"), "list")
_KINDS["replay"] = "on_off"
# record() has arguments of its own for these.
_NAMED = ("output", "torch", "python")
_OPTIONS = {flag.replace("-", "_"): kind for flag, kind in _KINDS.items() if flag not in _NAMED} | {"config": "path"}


def is_flag(value: object) -> bool:
    """NumPy's bool is no subclass of Python's, and is called bool_ before NumPy 2."""
    return type(value).__name__ in ("bool", "bool_")


def _switch(argument: str, value: Any) -> str | None:
    return str(bool(value)).lower() if is_flag(value) else None


def _integer(argument: str, value: Any) -> str | None:
    return None if is_flag(value) or not hasattr(value, "__index__") else str(operator.index(value))


def _duration(argument: str, value: Any) -> str | None:
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if value == 0:
        return "0"
    # time.sleep counts in seconds and most profilers in milliseconds, so either guess would be wrong for someone.
    raise UsageError(f'{argument}: {value!r} has no unit; give "{value}s", "{value}ms" or a datetime.timedelta')


def _path(argument: str, value: Any) -> str | None:
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else None


def _on_off(argument: str, value: Any) -> str | None:
    return ("on" if value else "off") if is_flag(value) else None


def _list(argument: str, value: Any) -> str | None:
    if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(item, str) for item in value):
        return None
    if wrong := [item for item in value if not item or "," in item]:
        raise UsageError(f"{argument}: {wrong[0]!r} is not one name; give each as an item of its own")
    items = sorted(value) if isinstance(value, set | frozenset) else value
    return ",".join(items) or ("none" if argument == "engines" else "")


# For each kind: what it takes besides the flag's own text, and how that is called.
_CONVERSIONS: dict[str, tuple[Callable[[str, Any], str | None], str]] = {
    "switch": (_switch, "bool"),
    "on_off": (_on_off, "bool"),
    "list": (_list, "str or a list of str"),
    "text": (lambda argument, value: None, "str"),
    "size": (_integer, 'int or a str such as "500M"'),
    "count": (_integer, "int"),
    "duration": (_duration, 'a datetime.timedelta or a str such as "250ms"'),
    "path": (_path, "str or os.PathLike"),
}


def text_of(function: str, argument: str, kind: str, value: object) -> bytes:
    convert, expected = _CONVERSIONS[kind]
    text = value if isinstance(value, str) else convert(argument, value)
    if text is None:
        raise TypeError(f"{function}() argument {argument!r} must be {expected}, not {type(value).__name__}")
    if not text or "\0" in text:
        raise UsageError(f"{argument}: the value {'contains a NUL' if text else 'is empty'}")
    try:
        return os.fsencode(text)
    except UnicodeError as error:
        raise UsageError(f"{argument}: {error}") from None


def number_of(function: str, argument: str, value: object) -> int:
    """The nanoseconds or the count that the flag of this name would mean. None is 0."""
    if value is None:
        return 0
    return recorder.parse_option(argument, text_of(function, argument, _KINDS[argument], value), argument)


def _refuse_unknown(argument: str) -> TypeError:
    import difflib

    alike = ["path"] if argument == "output" else difflib.get_close_matches(argument, [*_OPTIONS, "trace"], 1, 0.7)
    remedy = f"did you mean {alike[0]!r}?" if alike else f"its options are {', '.join(sorted(_OPTIONS))}"
    return TypeError(f"record() got an unexpected keyword argument {argument!r}; {remedy}")


def settings_of(options: Mapping[str, object]) -> tuple[bytes, ...]:
    """The settings of wt_start. An option that is None is left to its variable, the file or its default."""
    settings = []
    for argument, value in options.items():
        if argument not in _OPTIONS:
            raise _refuse_unknown(argument)
        if value is not None:
            text = text_of("record", argument, _OPTIONS[argument], value)
            recorder.parse_option(argument, text, argument)
            settings.append(argument.encode() + b"=" + text)
    return tuple(settings)


def reword(message: str) -> str:
    """Calls each flag in a message of the library by its Python name, unless it is part of a command."""
    parts = re.split("(`warptape [^`]*`)", message)
    for argument in sorted(_OPTIONS, key=len, reverse=True):
        parts[::2] = [part.replace(f"--{argument.replace('_', '-')}", argument) for part in parts[::2]]
    return "".join(parts)
