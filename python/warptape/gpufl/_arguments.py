"""Checks of arguments, whose errors name them."""

import math
import numbers
import os

from .._options import is_flag
from ..errors import UsageError

Path = str | os.PathLike[str]
# What the C side holds in a uint32_t.
MAX_COUNT = 2**32 - 1


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    if "\0" in value:
        raise UsageError(f"{name} must not hold a NUL character")
    return value


def path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a str or a path", value)
    return os.path.expanduser(text(name, os.fsdecode(value)))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, numbers.Integral) and not is_flag(value):
        raise wrong_type(name, "a bool", value)
    if value not in (False, True):
        raise UsageError(f"{name} must be True or False, not {value}")
    return bool(value)


def integer(name: str, value: object) -> int:
    if type(value) is int:  # Asking an abstract class is slow, and scopes and counters come here.
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an int", value)
    return int(value)


def count(name: str, value: object, least: int = 0) -> int:
    number = integer(name, value)
    if not least <= number <= MAX_COUNT:
        raise UsageError(f"{name} must be from {least} to {MAX_COUNT}, not {number}")
    return number


def nanoseconds(name: str, seconds: object) -> int:
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise wrong_type(name, "a number", seconds)
    if not 0 <= float(seconds) <= MAX_COUNT:
        raise UsageError(f"{name} must be from 0 to {MAX_COUNT}, not {seconds}")
    return math.ceil(float(seconds) * 1e9)
