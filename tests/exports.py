"""What the tests of `warptape export` share."""

import json
import os
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
EXAMPLE = TESTS.parent / "examples/pipeline-tape"
WATCHED = TESTS / "released/watched-tape"
# Each is a kernel's name in the trace of `hostile_trace`, and what a reader of JSON, SQL or protobuf must get.
NAMES = {
    b'quote " back \\ comma ,': 'quote " back \\ comma ,',
    b"=cmd|' /C calc'!A0": "=cmd|' /C calc'!A0",
    b" @SUM(1)": " @SUM(1)",
    b"#a;b\nc 7": "#a;b\nc 7",
    b"x'); DROP TABLE kernel; --": "x'); DROP TABLE kernel; --",
    b"\x1b[31mred\x07": "\x1b[31mred\x07",
    b"bad \xff byte": "bad \ufffd byte",
    "größe </script>".encode(): "größe </script>",
}


def shared(name):
    if not (folder := os.environ.get("WARPTAPE_TEST_DATA")):
        pytest.skip("WARPTAPE_TEST_DATA is not set")
    return Path(folder, "traces", name)


def hostile_trace(path):
    """A Kineto trace with a kernel of 5 µs for each of NAMES, which overlap on one stream."""
    events = [
        {"ph": "X", "cat": "kernel", "name": name.decode(errors="surrogateescape"), "pid": 0, "tid": 7}
        | {"ts": 1000 + 3 * number, "dur": 5, "args": {"correlation": number + 1}}
        for number, name in enumerate(NAMES)
    ]
    path.write_bytes(json.dumps({"traceEvents": events}, ensure_ascii=False).encode(errors="surrogateescape"))
    return path


class Commands:
    """Runs commands that must succeed in a test's folder."""

    def __init__(self, record):
        self.run, self.folder = record.warptape, record.folder

    def export(self, source, output, *flags):
        self.done = self.run("export", source, "-o", output, *flags)
        assert self.done.returncode == 0, self.done.stderr
        return self.folder / output

    def report(self, source, *flags):
        done = self.run("report", "--json", source, *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
