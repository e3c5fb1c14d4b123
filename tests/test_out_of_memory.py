"""Failed allocations, in the job and in the writer. Each record is stored as it was, or counted as lost.

WARPTAPE_TEST_SEEDS=50 tries that many where a test takes a seed, and has the writer's test leave none out.
"""

import itertools
import os
import shutil
import subprocess

import pytest
from checks import pick
from faults import RECORDS_OF_A_STEP, Faults, accounted, assert_unharmed, in_both_modes
from harness import until

import tape

pytestmark = pytest.mark.standin
SEEDS = int(os.environ.get("WARPTAPE_TEST_SEEDS", "0"))
FOR_GOOD = 10**9


@in_both_modes
@pytest.mark.parametrize(("module", "allocations"), [("libwarptape.so", 4), ("warptape", 45)], ids=["job", "writer"])
@pytest.mark.parametrize("seed", range(SEEDS or 2))
def test_a_failed_allocation_hides_no_record(record, play, mode, module, allocations, seed):
    script = "init mark m print ready wait repeat 300 { push_new step launch empty pop } sync print done"
    faults = Faults(record)
    orders = faults.orders(module=module.encode(), allocations_left=(4 + seed) % allocations)
    job = faults.start(play(script), mode, orders)
    job.expect("ready")
    until(lambda: job.count("mark"), "the first commit")
    orders.failures_left = 1
    assert_unharmed(job)
    assert (accounted(job), orders.failures_left) == (RECORDS_OF_A_STEP[mode] * 300 + 1, 0)
    if module == "warptape":
        assert set(job.losses) <= {"out_of_memory"}
        assert pick(job.notes, "topic") == ["memory"] or not job.losses


# Enough for two commits, with ranges, a graph and work in flight across them.
SCRIPT = """mark first name_thread main push outer start 0 request alloc device 4096
    stream 1 capture 0 { push layer launch mangled pop } thread { mark m push worker launch other pop } join
    repeat 4 { push_new step launch empty replay 0 counter loss 1.5 pop } repeat 520 { mark m }
    repeat 4 { push_new step launch other replay 0 pop } end 0 start 1 open sync mark last"""
KINDS = ("range", "mark", "counter", "call", "kernel", "memory", "operation")


def events(stream):
    """Each row's scope, and all else that it says."""
    rows = ((kind, row) for kind in KINDS for row in stream.rows(kind))
    return [(row.get("scope", ()), repr((kind, row | {"scope": (), "domains": ()}))) for kind, row in rows]


def is_part_of(scope, whole):
    """It may have lost names, but has no wrong one, and does not pass for being outside any range."""
    names = iter(whole)
    return all(name in names for name in scope if name != "(unknown)") and bool(scope) >= bool(whole)


@in_both_modes
@pytest.mark.parametrize("failures", [1, 20, FOR_GOOD])
def test_whichever_allocations_fail_in_the_writer_it_counts_what_it_drops(record, play, build, mode, failures):
    faults = Faults(record)
    faults.replace_writer("exit 0")
    small = {"WARPTAPE_RING_SIZE": "1M", "WARPTAPE_MAX_SIZE": "128K"}
    job = faults.start(play(SCRIPT), mode, faults.orders(), **small)
    assert job.finish().returncode == 0
    (ring,) = record.rings.iterdir()
    undrained, orders = ring.read_bytes(), faults.orders(module=b"drain")
    env = record.environment(orders.variables)

    def drain(first):
        shutil.rmtree(job.path, ignore_errors=True)
        ring.write_bytes(undrained)
        orders.allocations_left, orders.failures_left = first, failures
        command = [build / "tests/programs/drain", ring]
        status = subprocess.run(command, env=env, stderr=subprocess.DEVNULL).returncode
        failed, orders.failures_left = orders.failures_left < failures, 0
        # One that cannot even close the tape leaves that to the next.
        assert status == 0 or (status == 1 and subprocess.run(command, env=env).returncode == 0), first
        ring.unlink(missing_ok=True)
        return *tape.read(job.path), failed

    whole, _ = drain(FOR_GOOD)
    expected = {row: scope for scope, row in events(whole)}
    assert (whole.losses, whole.count("mark") + whole.count("counter")) == ({}, 527)
    sanitized = "WARPTAPE_SANITIZE:STRING=\n" not in (build / "CMakeCache.txt").read_text()
    stride = 1 if SEEDS else (2 if failures == 1 else 7) * (5 if sanitized else 1)
    for first in itertools.count(0, stride):
        stream, failed = drain(first)
        if not failed:
            break
        assert stream.events + stream.losses.get("out_of_memory", 0) == whole.events, first
        assert set(stream.losses) <= {"out_of_memory"}, first
        assert (stream.labels, stream.rows("end")) == (whole.labels, whole.rows("end")), first
        stored, topics = events(stream), set(pick(stream.rows("note"), "topic"))
        assert topics <= {"memory", "writer"}, first
        assert topics or stored == events(whole), first
        for scope, row in stored:
            assert row in expected and is_part_of(scope, expected[row]), (first, scope, row)
    assert first > 100
