"""Views of rows, and assertions, that several test files share."""

import tape


def pick(rows, *columns):
    """The rows' values in one column, or their tuples in several."""
    return [row[columns[0]] if len(columns) == 1 else tuple(row[column] for column in columns) for row in rows]


def kernels(source):
    """The name and scope of each kernel of a run or stream, in the order of launch."""
    rows = sorted(source.rows("kernel"), key=lambda row: (row["correlation"], row["start_ns"]))
    return [(row["shape"]["name"], row["scope"]) for row in rows]


def calls(source, category):
    return [row for row in source.rows("call") if tape.CATEGORIES[row["category"]] == category]


def end_ns(row):
    return row["start_ns"] + row["duration_ns"]


def capture(run):
    return set(run.stream.labels["capture"].split(","))


def reported_losses(report):
    return dict(pick(report["losses"], "reason", "count"))


def only_note(run, topic):
    """Checks that the tape, the report and one line of a quiet run's stderr tell of the same trouble."""
    assert pick(run.notes, "topic") == [topic]
    message = run.notes[0]["message"]
    assert pick(run.report()["notes"], "topic", "message") == [(topic, message)]
    assert run.stderr.splitlines() == [f"warptape: {message}"]
    return message
