"""Faults, under `record` and `watch`. Each time the job is unharmed, and every record is stored or counted as lost.

test_kills.py has SIGKILL, and test_out_of_memory.py failed allocations.
"""

import pytest
from checks import calls, kernels, launches, only_note, pick
from faults import RECORDS_OF_A_STEP, STEP, Faults, accounted, assert_unharmed, in_both_modes
from harness import PATIENCE_S, until

import tape

pytestmark = pytest.mark.standin


@pytest.fixture
def faults(record):
    """The orders for the job and the writer of `start(command, mode, **variables)`."""
    injector = Faults(record)
    orders = injector.orders()
    orders.start = lambda command, mode, **variables: injector.start(command, mode, orders, **variables)
    yield orders
    orders.disk_stalled = False


def launched(job, mode):
    return kernels(job) if mode == "record" else launches(job)


@in_both_modes
@pytest.mark.parametrize(("direction", "step_s"), [("forward", 3600), ("back", -3600)])
def test_a_clock_step_is_noted_and_loses_nothing(play, faults, mode, direction, step_s):
    # The stand-in's streams run on the wall clock, and would wait for it to catch up with their earlier work.
    early = 50 if step_s > 0 else 0
    script = (
        f"init push outer repeat {early} {{ {STEP} }} print ready wait repeat 50 {{ {STEP} }} pop sync wait print done"
    )
    job = faults.start(play(script), mode)
    job.expect("ready")
    until(lambda: job.count("clock"), "the writer to read the clock")
    faults.clock_step_s = step_s
    until(lambda: job.notes, "the step to be noticed")
    assert_unharmed(job)
    assert f"stepped {direction}" in only_note(job, "clock")
    assert launched(job, mode) == [("empty", ("outer", "step"))] * (early + 50)
    assert (accounted(job), job.losses) == (RECORDS_OF_A_STEP[mode] * (early + 50) + 2, {})
    (across_ns,) = (row["duration_ns"] for row in job.rows("range") if row["scope"] == ("outer",))
    assert across_ns >= step_s * 10**9 if step_s > 0 else across_ns is None


@in_both_modes
def test_a_stalled_disk_costs_counted_records_not_the_jobs_time(play, faults, mode):
    script = f"{STEP} print ready wait repeat 20000 {{ {STEP} }} sync print done wait"
    job = faults.start(play(script), mode, WARPTAPE_RING_SIZE="1M")
    job.expect("ready")
    job.await_stream()
    faults.disk_stalled = True
    until(lambda: faults.stalled_writes, "a write to stall")
    job.proceed()
    job.expect("done")
    faults.disk_stalled = False
    assert_unharmed(job)
    assert set(job.losses) == {"ring_full"}
    assert accounted(job) == RECORDS_OF_A_STEP[mode] * 20001 + 1


@in_both_modes
def test_a_full_disk_costs_counted_records_until_it_has_room_again(play, faults, mode):
    script = (
        f"{STEP} sync print ready wait repeat 500 {{ {STEP} }} sync print full wait push last launch other pop sync"
    )
    job = faults.start(play(f"{script} print done"), mode)
    job.expect("ready")
    until(lambda: job.count("range"), "the first commit")
    faults.disk_full = True
    job.proceed()
    job.expect("full")
    faults.writes_left = 10**9
    until(lambda: job.stderr and faults.writes_left <= 10**9 - 3, "commits to fail")
    faults.disk_full = False
    assert_unharmed(job)
    assert "No space" in only_note(job, "disk")
    assert (set(job.losses), launched(job, mode)[-1]) == ({"disk_full"}, ("other", ("last",)))
    assert accounted(job) == RECORDS_OF_A_STEP[mode] * 502 + 3


@in_both_modes
def test_forks_beside_busy_threads_take_nothing_from_the_parent(record, play, mode, without_sanitizers):
    # Under ASan each fork waits seconds for the threads to rest, and TSan cannot start a thread in such a child.
    forks = "repeat 20 { fork { _exit 0 } fork { exit 0 } } fork { mark child }"
    script = f"{STEP} thread {{ meanwhile 0 {{ {STEP} }} }} {forks} print forked join sync print done"
    # However long the forks take, no event may age into a summary.
    job = record.start(*play(script), mode=mode, options=["--history", "1G", "--max-size", "4G"] * (mode == "watch"))
    job.expect("forked")
    assert_unharmed(job)
    parent, child = job.streams
    assert (pick(child.rows("mark"), "name"), child.events, parent.count("mark")) == (["child"], 1, 0)
    assert accounted(job) == RECORDS_OF_A_STEP[mode] * (1 + int(job.expect("rounds"))) + 1


@in_both_modes
def test_correlation_ids_that_wrap_keep_work_with_its_call(record, play, mode):
    script = (
        "stream_sync print ready wait repeat 100 { push a launch empty pop push b launch other pop } sync print done"
    )
    job = record.start(*play(script), mode=mode, env={"STANDIN_FIRST_CORRELATION": 2**32 - 120})
    job.expect("ready")
    # A watched job has such ids only in a window.
    assert mode == "record" or job.ctl("trace", "--for", "1m").returncode == 0
    assert_unharmed(job)
    assert kernels(job) == [("empty", ("a",)), ("other", ("b",))] * 100
    ids = pick(job.rows("kernel"), "correlation")
    assert ids == sorted(set(ids)) == pick(calls(job, "launch"), "correlation")
    assert ids[0] >> 32 == (ids[-1] >> 32) - 1
    assert (accounted(job), job.losses) == (3 * 200 + 2 + 201 * (mode == "watch"), {})


@in_both_modes
def test_a_million_distinct_scope_names(record, play, mode, without_sanitizers):
    script = "repeat 1000000 { push_new s pop } push last launch empty pop sync print done"
    job = record.start(*play(script), mode=mode, options=["-q", "--ring-size", "256M"])
    assert_unharmed(job.finish(4 * PATIENCE_S))
    record.settle(4 * PATIENCE_S)  # the launcher waits only so long for a writer that is behind
    report = job.report("--scope", "last")
    assert (pick(report["scopes"], "name", "calls"), report["losses"]) == ([("last", 1)], [])
    assert mode == "watch" or pick(report["scopes"], "kernels") == [1]
    # Python would take too long over all the names. The last step and the sync come on top.
    newest = tape.Segment(max(job.path.rglob("0*.wts"), key=lambda file: file.name))
    stored = newest.earlier + sum(chunk.rows for chunk in newest.chunks if chunk.role == tape.EVENT)
    assert stored == 1000000 + RECORDS_OF_A_STEP[mode] + 1
