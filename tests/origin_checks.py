"""Reads the origins of a tape's rows."""

import os
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).resolve().parent / "programs"
ROLES = {1: "line", 2: "module", 3: "operator", 4: "backward"}


class Link(NamedTuple):
    role: str
    name: str
    place: str
    line: int


def chain_of(row):
    """Its links, from the outside in."""
    frames = reversed(row["origin"] or ())
    return [Link(ROLES[frame["role"]], frame["symbol"], frame["module"], frame["offset"]) for frame in frames]


def in_order(run, kind="kernel"):
    return sorted(run.rows(kind), key=lambda row: row["correlation"])


def chains(run, kind="kernel"):
    return [chain_of(row) for row in in_order(run, kind)]


def lines(chain):
    """As (the file's name, function, line)."""
    return [(os.path.basename(link.place), link.name, link.line) for link in chain if link.role == "line"]


def innermost(chain, role):
    """The name of that link, or for a line its number. The lines of the tests' own driver do not count."""
    links = [link for link in chain if link.role == role and not (link.place or "").endswith("driver.py")]
    return (links[-1].line if role == "line" else links[-1].name) if links else None


def line_of(source, comment):
    """The number of the line that ends in this comment. `source` is text or a Path."""
    text = source.read_text() if isinstance(source, Path) else source
    (number,) = (number for number, line in enumerate(text.split("\n"), 1) if line.endswith(f"# {comment}"))
    return number


def counter_values(run, name):
    return [row["value"] for row in run.rows("counter") if row["name"] == name]


def steps(run):
    return [row["name"] for row in run.rows("mark") if row["domain"] == "warptape.step"]
