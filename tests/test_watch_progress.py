"""How far the GPU has got on each stream of a watched job, and stalls."""

import itertools
import sys

import pytest
from checks import bare, incidents, launches, operations, pick, standing
from harness import kill, until

import tape

HANG = {"STANDIN_HANG": 1}
STALL = ["--stall", "500ms"]
IDLE, BUSY, UNKNOWN = map(tape.STATES.index, ("idle", "busy", "unknown"))


def checkpoints(run):
    return [row["sequence"] for row in run.rows("operation") if row["checkpoint"]]


def progress(run):
    """The latest (issued, finished, state) of each stream."""
    return {row["stream"]: (row["issued"], row["finished"], row["state"]) for row in run.rows("progress")}


def wait_for_progress(job, expected):
    until(lambda: progress(job) == expected, f"the progress to be {expected}")


@pytest.mark.parametrize(("every", "expected"), [(None, [64, 128]), (50, [50, 100]), (1, range(1, 131)), (0, [])])
def test_checkpoints_are_as_far_apart_as_asked(record, play, every, expected):
    options = [] if every is None else ["--checkpoint-every", every]
    run = record.watch(*play("repeat 130 { launch empty } sync"), options=options)
    assert pick(operations(run, "launch"), "sequence") == list(range(1, 131))
    assert checkpoints(run) == list(expected)


def test_a_synchronization_restarts_the_count(record, play):
    script = (
        "repeat 5 { repeat 7 { launch empty } stream_sync } repeat 7 { launch empty } sync repeat 9 { launch empty }"
    )
    assert checkpoints(record.watch(*play(f"{script} sync"), options=["--checkpoint-every", 8])) == [50]


def test_a_large_graph_counts_as_16_launches(record, play):
    run = record.watch(*play("stream 1 capture 0 { repeat 40 { launch empty } } repeat 9 { replay 0 } sync"))
    assert checkpoints(run) == [4, 8]


def test_many_threads_on_one_stream_get_each_number_once(record, play):
    run = record.watch(*play("stream 1 stream_id id repeat 6 { thread { repeat 500 { launch empty } } } join sync"))
    assert sorted(pick(operations(run, "launch"), "sequence")) == list(range(1, 3001))
    marks = [0, *sorted(checkpoints(run)), 3000]
    assert max(b - a for a, b in itertools.pairwise(marks)) <= 64
    assert progress(run) == {int(run.expect("id")): (3000, 3000, IDLE)}


@pytest.mark.standin
@pytest.mark.parametrize(("every", "finished"), [(64, 64), (1, 100)])
def test_progress_stops_at_the_checkpoint_before_a_stuck_kernel(record, play, every, finished):
    stuck = "stream 1 stream_id stuck repeat 100 { launch empty } spin 3000 repeat 100 { launch other }"
    script = f"pid {stuck} stream 2 stream_id free repeat 10 {{ launch empty }} wait"
    job = record.start(*play(script), mode="watch", env=HANG, options=["--checkpoint-every", every])
    expected = {int(job.expect("stuck")): (201, finished, BUSY), int(job.expect("free")): (10, 10, IDLE)}
    wait_for_progress(job, expected)
    kill(int(job.expect("pid")))
    assert progress(job.finish()) == expected


def test_a_destroyed_streams_handle_starts_afresh(record, play):
    use = "stream 1 stream_id id repeat 3 { launch empty } spin 20 destroy_stream 1"
    run = record.watch(*play(f"repeat 3 {{ {use} }} sleep 400 sync"), options=["--checkpoint-every", 3])
    ids = [int(text) for text in run.printed("id")]
    assert len(set(ids)) == 3
    assert pick(operations(run, "launch"), "stream", "sequence") == [(id_, n) for id_ in ids for n in (1, 2, 3, 4)]


def test_more_streams_come_and_go_than_can_be_tracked_at_once(record, play):
    script = "repeat 700 { stream 1 launch empty stream_sync destroy_stream 1 } stream 1 stream_id id launch other sync"
    run = record.watch(*play(script))
    assert pick(operations(run, "launch"), "sequence") == [1] * 701
    assert (progress(run)[int(run.expect("id"))], run.notes) == ((1, 1, IDLE), [])


@pytest.mark.parametrize(("begin", "end"), [("context", "destroy_context"), ("init", "reset")])
def test_tracking_goes_on_after_a_context_has_ended(record, play, begin, end):
    work = "stream 0 repeat 3 { launch empty } stream 1 repeat 3 { launch empty }"
    # The new context's work has a checkpoint as its last, and a per-thread stream can show its end in no other way.
    later = "stream per_thread stream_id id launch other launch other"
    script = f"repeat 2 {{ {begin} {work} {end} }} {later} wait"
    job = record.start(*play(script), mode="watch", options=["--checkpoint-every", 2, *STALL])
    stream = int(job.expect("id"))
    until(lambda: progress(job).get(stream) == (2, 2, IDLE), "the new context's checkpoint")
    assert job.finish().returncode == 0, job.stderr
    assert pick(operations(job, "launch"), "sequence") == [1, 2, 3] * 4 + [1, 2]
    assert BUSY not in [state for _, _, state in progress(job).values()]


@pytest.mark.standin
def test_each_device_has_its_streams(record, play):
    use = "stream_id id launch empty launch empty"
    options = ["--checkpoint-every", 2]
    job = record.start(*play(f"{use} device 1 {use} wait"), mode="watch", env={"STANDIN_DEVICES": 2}, options=options)
    ids = [int(job.expect("id", times)) for times in (1, 2)]
    wait_for_progress(job, dict.fromkeys(ids, (2, 2, IDLE)))
    assert dict(pick(job.finish().rows("progress"), "stream", "device")) == {ids[0]: 0, ids[1]: 1}


@pytest.mark.standin
def test_a_driver_without_stream_writes_is_still_watched(record, play):
    run = record.watch(*play("repeat 200 { launch empty } sync"), env={"STANDIN_NO_WRITES": 1})
    assert (run.returncode, len(launches(run)), checkpoints(run)[1:], len(run.notes)) == (0, 200, [], 1)
    assert list(progress(run).values()) == [(200, 200, IDLE)]


def symbols(stack):
    return pick(stack["native"], "symbol")


def test_a_stall_is_announced_while_it_happens_and_when_it_ends(record, play):
    peer = "fork { exec { init push loading tid peer print waiting wait pop } }"
    stuck = "stream 1 stream_id id tid main push step launch empty spin 3000 stream_sync pop print through"
    job = record.start(*play(f"{peer} {stuck} join"), mode="watch", options=STALL)
    stream, main, idle = (int(job.expect(word)) for word in ("id", "main", "peer"))
    until(lambda: "has stalled" in job.stderr, "the stall to be announced")
    assert not job.printed("through")
    until(lambda: sum(stream.count("stack") > 0 for stream in job.streams) == 2, "the stacks of both processes")
    assert job.finish().returncode == 0
    stalled, other = ({int(s.labels["pid"]): s for s in job.streams}[pid] for pid in (main, idle))
    (stall,), (ended,) = incidents(stalled, "stall"), incidents(stalled, "stall_ended")
    assert "is moving again" in job.stderr
    assert stall["stream"] == stream
    assert stall["since_ns"] + 500_000_000 <= stall["time_ns"] < ended["time_ns"]
    assert pick(standing(stalled, stall, "progress"), "stream", "issued", "state") == [(stream, 2, BUSY)]
    (waiting,) = standing(stalled, stall, "waiting")
    assert pick([waiting], "thread", "function", "scope", "stream") == [
        (main, "cuStreamSynchronize", ("step",), stream)
    ]
    assert "run_stream_sync" in symbols({row["thread"]: row for row in standing(stalled, stall, "stack")}[main])

    (echo,) = incidents(other, "peer_stall")
    assert incidents(other, "stall") == []
    assert pick(standing(other, echo, "waiting"), "thread", "function", "scope") == [(idle, None, ("loading",))]
    assert "run_wait" in symbols({row["thread"]: row for row in standing(other, echo, "stack")}[idle])


PYTHON_JOB = """
import ctypes, sys

def training_step(*script):
    ctypes.CDLL(sys.argv[1]).main(len(script), (ctypes.c_char_p * len(script))(*script))

training_step(b"play", b"pid", b"spin", b"3000", b"sync")
"""


@pytest.mark.standin
def test_a_stall_saves_the_python_stack(record, build, without_sanitizers):
    command = (sys.executable, "-c", PYTHON_JOB, build / "tests/programs/libplay.so")
    job = record.start(*command, mode="watch", env=HANG, options=STALL)
    pid = int(job.expect("pid"))
    (stack,) = until(lambda: [row for row in job.rows("stack") if row["thread"] == pid], "the stack")
    kill(pid)
    job.finish()
    assert pick(stack["python"], "symbol", "offset") == [("training_step", 5), ("<module>", 7)]
    assert "run_sync" in symbols(stack)


@pytest.mark.standin
def test_one_stuck_launch_that_nobody_waits_for_is_a_stall(record, play):
    job = record.start(*play("stream_id id spin 3000 wait"), mode="watch", env=HANG, options=STALL)
    (stall,) = until(lambda: incidents(job, "stall"), "the stall")
    assert pick(standing(job, stall, "progress"), "stream", "issued", "finished") == [(int(job.expect("id")), 1, 0)]
    assert (job.finish().returncode, incidents(job, "stall_ended")) == (0, [])


@pytest.mark.standin
def test_a_blocked_thread_is_a_stall_without_checkpoints(record, play):
    options = [*STALL, "--checkpoint-every", 0]
    job = record.start(*play("pid spin 3000 push step sync"), mode="watch", env=HANG, options=options)
    (stall,) = until(lambda: incidents(job, "stall"), "the stall")
    pid = int(job.expect("pid"))
    assert (stall["thread"], bare(stall["function"]), stall["scope"]) == (pid, "cuCtxSynchronize", ("step",))
    kill(pid)
    (end,) = incidents(job.finish(), "end")
    assert [bare(row["function"]) for row in standing(job, end, "waiting")] == ["cuCtxSynchronize"]
    assert operations(job, "sync") == []


@pytest.mark.standin
def test_a_thread_born_in_a_crowd_is_seen_once_that_has_left(record, play, without_sanitizers):
    crowd = "repeat 8 { thread { repeat 32 { thread { launch empty sleep 1000 } } join } }"
    script = f"pid {crowd} sleep 500 launch empty join sleep 1100 launch empty spin 3000 sync"
    job = record.start(*play(script), mode="watch", env=HANG, options=STALL)
    until(lambda: incidents(job, "stall"), "the stall")
    pid = int(job.expect("pid"))
    kill(pid)
    (end,) = incidents(job.finish(), "end")
    assert pick(standing(job, end, "waiting"), "thread") == [pid]


@pytest.mark.alone
def test_what_is_not_a_stall(record, play):
    """The cases run side by side, since each is mostly waiting."""
    unsynchronized = "repeat 70 { launch empty }"
    cases = {
        "idle": (f"{unsynchronized} stream 1 {unsynchronized}", STALL),
        "per_thread": (f"stream per_thread {unsynchronized}", STALL),
        "untracked": (unsynchronized, [*STALL, "--checkpoint-every", 0]),
        "destroyed": (f"stream 1 {unsynchronized} spin 100 destroy_stream 1", STALL),
        # In these two, the stream is seen to be busy, and then cannot be asked about.
        "trickling": ("spin 300 sleep 260 repeat 40 { launch empty sleep 40 }", STALL),
        "capturing": ("stream 1 stream 2 spin 300 sleep 260 stream 1 capture 0 { launch empty sleep 1300 }", STALL),
        "moving": ("repeat 800 { spin 2 } sync", STALL),
        "switched_off": ("spin 1600 sync", ["--stall", 0]),
    }
    jobs = {
        name: record.start(*play(f"{script} wait"), mode="watch", options=options)
        for name, (script, options) in cases.items()
    }
    for job in jobs.values():
        job.outlast(1.5)
    assert [name for name, job in jobs.items() if incidents(job.finish(), "stall") or "has stalled" in job.stderr] == []
    assert list(progress(jobs["idle"]).values()) == [(70, 70, IDLE)] * 2
    assert list(progress(jobs["per_thread"]).values()) == [(70, 64, UNKNOWN)]
