"""Counts of the program's own, such as tokens. The tape gets their totals."""

from . import _arguments, _native


class Counter:
    """What `counter` returns. It can be kept across sessions, and counts from 0 in each."""

    __slots__ = ("_number",)

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise _arguments.wrong_type("name", "a str", name)
        self._number: int = 0 if "\0" in name else _native.function("counter_find")(_native.encode(name))

    def valid(self) -> bool:
        """False if the name was refused. `add` then does nothing."""
        return self._number != 0

    def add(self, n: int = 1) -> None:
        """An amount outside 1 to 2**40 is ignored."""
        amount = _arguments.integer("n", n)
        # ctypes would wrap a larger one around.
        if amount.bit_length() < 64:
            _native.function("counter_add")(self._number, amount)


def counter(name: str) -> Counter:
    """The counter of that name, which is 1 to 96 of A-Z a-z 0-9 . _ -"""
    return Counter(name)


def tick(name: str, n: int = 1) -> None:
    """`counter(name).add(n)`"""
    Counter(name).add(n)
