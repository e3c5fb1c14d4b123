"""Reads what the profiling engines put on a tape."""

import struct

NONE, REPLAY, LAUNCHES, SCOPE = range(4)
INSTRUCTIONS = "smsp__inst_executed.sum"


def real(bits):
    return struct.unpack("d", struct.pack("Q", bits))[0]


def measured(run, name):
    """The measurements of the kernels or the scope with that in their name, each with its metrics."""
    found = []
    for stream in run.streams:
        for row in stream.rows("measurement"):
            if name in (row["range"] or row["shape"]["name"]):
                own = [metric for metric in stream.rows("metric") if metric["measurement"] == row["measurement"]]
                counts = [line for line in stream.rows("instruction") if line["measurement"] == row["measurement"]]
                found.append(row | {"metrics": {m["name"]: real(m["value"]) for m in own}, "counts": counts})
    assert found, run.stderr
    return found


def samples(run, name, dense=False):
    rows = run.rows("pc_sample")
    return sum(row["samples"] for row in rows if name in row["function"] and bool(row["measurement"]) == dense)


def messages(run):
    return [note["message"] for note in run.notes]
