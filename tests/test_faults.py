"""Seeded faults. Each time the job is unharmed, and every record is stored or counted as lost.

WARPTAPE_TEST_SEEDS=200 tries that many seeds where a test takes one.
"""

import ctypes
import mmap
import os
import random
import shutil
import signal
import time

import pytest
from checks import calls, kernels, launches, only_note, pick, reported_losses
from harness import kill, until

import tape

pytestmark = pytest.mark.standin
seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("WARPTAPE_TEST_SEEDS", "2"))))
in_both_modes = pytest.mark.parametrize("mode", ["record", "watch"])
STEP = "push step launch empty pop"
# A range, and a call with its kernel or else an operation.
RECORDS_OF_A_STEP = {"record": 3, "watch": 2}


class Orders(ctypes.Structure):
    """What tests/programs/faults.c is to do."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in ("clock_step_s", "disk_stalled", "stalled_writes", "in_writer", "allocations_left")
    ]


@pytest.fixture
def faults(record, build):
    """The orders, which hold at once in the job and the writer of `start(command, mode, **variables)`."""
    path = record.folder / "faults"
    path.write_bytes(bytes(Orders()))
    with path.open("r+b") as file:
        orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
    # A writer inherits no preloaded library, so the recorder gets a script beside it to start in the program's place.
    library, program = build / "tests/programs/libfaults.so", record.folder / "warptape"
    program.write_text(f'#!/bin/sh\nLD_PRELOAD="{library}" exec "{record.program}" "$@"\n')
    program.chmod(0o755)
    record.library = shutil.copy(record.library, record.folder)
    watcher = shutil.copy(build / "libwarptape-watch.so", record.folder)

    def start(command, mode, **variables):
        output = record.folder / "run"
        preloading = record.preloading(f"{watcher}:{library}" if mode == "watch" else library)
        env = record.injection(output) | preloading | {"WARPTAPE_MODE": mode, "FAULTS": path} | variables
        return record.spawn(*command, env=env, path=output)

    orders.start = start
    yield orders
    orders.disk_stalled = False


def assert_unharmed(job):
    assert (job.finish().returncode, job.stdout.splitlines()[-1]) == (0, "done"), job.stderr


def accounted(job):
    """Stored, or counted as lost."""
    assert reported_losses(job.report()) == job.losses
    return sum(map(job.count, ("range", "call", "kernel", "operation"))) + sum(job.losses.values())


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
@pytest.mark.parametrize(("where", "allocations"), [("job", 4), ("writer", 45)])
@seeded
def test_a_failed_allocation_hides_no_record(play, faults, mode, where, allocations, seed):
    script = "init mark m print ready wait repeat 300 { push_new step launch empty pop } sync print done"
    job = faults.start(play(script), mode)
    job.expect("ready")
    until(lambda: job.count("mark"), "the first commit")
    faults.in_writer = where == "writer"
    # The writer's fifth is the one for the launches that it awaits.
    faults.allocations_left = 1 + (4 + seed) % allocations
    assert_unharmed(job)
    assert accounted(job) == RECORDS_OF_A_STEP[mode] * 300 + 1
    assert faults.allocations_left <= 0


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


def test_a_million_distinct_scope_names(record, play, without_sanitizers):
    script = "repeat 1000000 { push_new s pop } push last launch empty pop sync print done"
    job = record.start(*play(script), options=["--ring-size", "256M"])
    assert_unharmed(job)
    report = job.report("--scope", "last")
    assert (pick(report["scopes"], "name", "kernels"), report["losses"]) == ([("last", 1)], [])
    # Python would take too long over all the names. The last range, its launch and kernel, and the sync come on top.
    newest = tape.Segment(max(job.path.rglob("*.wts"), key=lambda file: file.name))
    assert newest.earlier + sum(chunk.rows for chunk in newest.chunks if chunk.role == tape.EVENT) == 1000004


@seeded
def test_sigkill_at_any_moment_leaves_each_launch_stored_or_counted(record, play, seed):
    path, tally = record.folder / "run", record.folder / "tally"
    command = play(f"tally {tally} {STEP} print ready meanwhile 1 {{ repeat 10 {{ {STEP} }} }}")
    job = record.spawn(*command, env=record.injection(path), path=path)
    job.expect("ready")
    until(record.writers, "the writer")
    time.sleep(random.Random(seed).uniform(0, 0.7))
    kill(job.process.pid)
    assert job.finish().returncode == -signal.SIGKILL
    returned, stored = int.from_bytes(tally.read_bytes(), "little"), calls(job, "launch")
    # The last call may not have returned, and then may not have submitted its kernel.
    assert len(stored) - returned in (0, 1)
    assert set(job.losses) <= {"unfinished"}
    assert returned <= job.count("kernel") + job.losses.get("unfinished", 0) <= len(stored)
    assert set(pick(stored, "scope")) == {("step",)}
    assert pick(job.rows("end"), "ending") == [2]
