"""What must last: an earlier release's tapes from a real GPU, the JSON that it printed for them, and the interface."""

import json
from pathlib import Path

import interface
import pytest

ROOT = Path(__file__).resolve().parent.parent
TAPES = {"pipeline": ROOT / "examples/pipeline-tape", "watched": ROOT / "tests/released/watched-tape"}


def changes(old, new, place=""):
    """Where the new JSON lacks something of the old, or differs. It may have more keys, and its first findings."""
    if place == ".findings" and not old:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [change for key in old for change in changes(old[key], new.get(key, "(gone)"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            change for i, pair in enumerate(zip(old, new, strict=True)) for change in changes(*pair, f"{place}[{i}]")
        ]
    return [] if old == new else [f"{place}: {old!r} became {new!r}"]


@pytest.mark.parametrize("command", ["report", "last"])
@pytest.mark.parametrize("name", TAPES)
def test_it_reads_as_it_did(record, name, command):
    done = record.warptape(command, "--json", TAPES[name])
    assert not done.stderr
    released = json.loads((ROOT / f"tests/released/{name}-{command}.json").read_text())
    assert changes(released, json.loads(done.stdout)) == []


@pytest.mark.usefixtures("package")
def test_nothing_public_has_gone(build):
    present = interface.gather(build, loosely=True)
    gone = [line for line in interface.promised() if line not in present]
    assert not gone, "released, and now missing or changed:\n" + "\n".join(gone)
