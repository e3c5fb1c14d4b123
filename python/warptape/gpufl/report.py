"""gpufl's text report. It needs no other package."""

import pathlib
from typing import TextIO

from . import _arguments, _sessions
from .analyzer import GpuFlightSession

__all__ = ["TextReport", "generate_report"]


class TextReport:
    """The report of a session, with `top_n` rows in each list."""

    def __init__(self, session: GpuFlightSession, top_n: int = 10) -> None:
        if not isinstance(session, GpuFlightSession):
            raise _arguments.wrong_type("session", "a GpuFlightSession", session)
        self.session, self.top_n = session, _arguments.count("top_n", top_n, least=1)

    def generate(self) -> str:
        """The text."""
        return self.session._report(self.top_n)

    def save(self, path: _arguments.Path) -> None:
        """Writes the text to a file."""
        _save(_arguments.path("path", path), self.generate())

    def print(self, file: TextIO | None = None) -> None:
        """Prints the text, by default to stdout."""
        print(self.generate(), end="", file=file)


def _save(path: str, text: str) -> None:
    target = pathlib.Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8")


def generate_report(
    log_dir: _arguments.Path,
    log_prefix: str = _sessions.DEFAULT_PREFIX,
    session_id: str | None = None,
    top_n: int = 10,
    output_path: _arguments.Path | None = None,
) -> str:
    """The report of that session, or else of the latest. It is also written to `output_path`, if there is one."""
    path = "" if output_path is None else _arguments.path("output_path", output_path)
    text = TextReport(GpuFlightSession(log_dir, session_id, log_prefix), top_n).generate()
    if path:
        _save(path, text)
    return text
