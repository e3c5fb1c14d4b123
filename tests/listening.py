"""For the tests of warptape/listen.h, which tests/programs/play_listen.c scripts."""

import json

USAGE, NOT_FOUND, STATE, UNAVAILABLE = 5, 6, 7, 8
ENTRY, EXIT, EVENT = range(3)
HOUR_US = 3600 * 10**6


def listen(record, play, script, mode=None, program="play_api", refusals=0, env=None, **how):
    """Plays the script alone, or under `record` or `watch`."""
    how["env"] = {"STANDIN_KEEP_CALLBACKS": 1} | (env or {})
    command = play(script, program)
    run = record(*command, mode=mode, **how) if mode else record.spawn(*command, **how).finish()
    assert run.returncode == 0, run.stderr
    assert len(run.printed("refused")) == refusals, run.printed("refused")
    return run


def _rows(run, word):
    return [json.loads(text) for text in run.printed(word)]


def records(run, slot=0, kind=None):
    rows = (row for row in _rows(run, f"record{slot}") if kind in (None, row["kind"]))
    return sorted(rows, key=lambda row: (row.get("correlation", 0), row.get("start_ns", 0)))


def names(run, slot=0):
    return [row["name"] for row in records(run, slot, "kernel")]


def calls(run, slot=0, site=None):
    return [row for row in _rows(run, f"call{slot}") if site in (None, row["site"])]


def functions(run, slot=0):
    return [row["function"] for row in calls(run, slot) if row["site"] != EXIT]


def counts(run, slot=0):
    return _rows(run, f"counts{slot}")


def batches(run, slot=0):
    return [int(text) for text in run.printed(f"batch{slot}")]


def assert_refused(run, *expected):
    """Each is a code, and a part of the message."""
    for text, (code, part) in zip(run.printed("refused"), expected, strict=True):
        assert text.startswith(f"{code} "), text
        assert part in text
