"""Graphs replayed past the point at which CUPTI 13.0's leak would have used up its buffers and zeroed all times."""

import os
import time
from pathlib import Path

import pytest
from checks import pick
from gpu_checks import TIMEOUT_S, Expectations, built, finish_reference, start_floor

pytestmark = pytest.mark.alone
KERNELS, GRAPH_KERNELS = 32_000_000, 500
NODES = ["copy", "upload", "download", "memset", "memset_2d"]
MIB = 1 << 20
# The leak is 32 bytes a kernel, so 730 MiB over the laps that are compared.
FLAT = 8 * MIB


def growth(run):
    """Of the job's resident memory and the GPU's, from the fifth of the twenty laps to its later peak."""
    host, gpu = zip(*(map(int, line.split()) for line in run.printed("memory")), strict=True)
    return max(host[4:]) - host[4], max(gpu[4:]) - gpu[4]


def test_the_leak_shows_if_copies_and_memsets_are_not_traced(record, build):
    command = [built(build, "tests/gpu/soak"), KERNELS // 16, *NODES]
    run = finish_reference(start_floor(record, *command, env={"FLOOR": "kernels,no_copies"}))
    if max(growth(run)) < FLAT:
        pytest.skip("this CUPTI does not leak")
    assert max(growth(run)) > 16 * KERNELS // 16


def private_bytes(pid):
    """Without the ring, whose pages count as they are first touched."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGESIZE")


def soak(record, build, expected_kernels, **how):
    """Returns the run and its report, once memory has stayed flat and nothing was lost."""
    run, writer_sizes = record.start(built(build, "tests/gpu/soak"), KERNELS, *NODES, **how), []
    for lap in range(5, 20):
        run.expect("memory", lap)
        writer_sizes += map(private_bytes, record.writers())
    with Expectations(run.finish(TIMEOUT_S)) as expect:
        report, (host, gpu), writer = run.report(), growth(run), max(writer_sizes) - writer_sizes[0]
        print(f"{how}: grown in MiB: job {host / MIB:.1f}, GPU {gpu / MIB:.1f}, writer {writer / MIB:.1f}")
        expect.equal("result", run.printed("result"), [str(KERNELS)])
        for name, grown in ("the job", host), ("the GPU", gpu), ("the writer", writer):
            expect.within(f"growth of {name}", grown, 0, FLAT)
        expect.equal("losses, notes, end", (report["losses"], report["notes"], report["complete"]), ([], [], True))
        expect.equal("kernels", pick(report.get("watch", report)["kernels"], "calls"), expected_kernels)
    return run, report


def test_memory_stays_flat_and_times_valid(record, build):
    started_ns = time.time_ns()
    run, report = soak(record, build, [KERNELS])
    with Expectations(run) as expect:
        last = run.report("--scope", "last lap")
        expect.equal("kernels of the last lap", last["totals"]["kernels"], KERNELS // 20)
        expect.within("its shortest kernel", last["kernels"][0]["min_ns"], 100)
        expect.within("its usual one", last["kernels"][0]["p50_ns"] / report["kernels"][0]["p50_ns"], 0.8, 1.25)
        expect.within("the span of all", report["time"]["span_ns"] / (time.time_ns() - started_ns), 0.5, 1)


def test_so_it_does_with_whole_graphs(record, build):
    run, _ = soak(record, build, [], options=["--graphs", "launches"])
    durations = pick(run.rows("graph"), "duration_ns")
    assert len(durations) == KERNELS // GRAPH_KERNELS and min(durations) > 100 * GRAPH_KERNELS


def test_so_it_does_in_a_watched_job_after_a_window(record, build):
    _, report = soak(record, build, [KERNELS], mode="watch", options=["--delay", "2s", "--duration", "300ms"])
    assert 0 < report["totals"]["kernels"] < KERNELS // 4
