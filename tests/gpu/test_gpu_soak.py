"""Graphs replayed past the point at which CUPTI 13.0's leak would have used up its buffers and zeroed all times."""

import time

import pytest
from checks import pick
from gpu_checks import TIMEOUT_S, Expectations, built, finish_reference, start_floor

pytestmark = pytest.mark.alone
KERNELS = 32_000_000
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


@pytest.mark.parametrize("mode", ["record", "watch"])
def test_memory_stays_flat_and_times_valid(record, build, mode):
    started_ns = time.time_ns()
    run = record(built(build, "tests/gpu/soak"), KERNELS, *NODES, mode=mode, timeout=3 * TIMEOUT_S)
    with Expectations(run) as expect:
        report, (host, gpu) = run.report(), growth(run)
        print(f"{mode}: the job grew by {host / MIB:.1f} MiB and the GPU's memory by {gpu / MIB:.1f} MiB")
        expect.equal("result", run.printed("result"), [str(KERNELS)])
        expect.within("growth of the job", host, 0, FLAT)
        expect.within("growth on the GPU", gpu, 0, FLAT)
        expect.equal("losses, notes, end", (report["losses"], report["notes"], report["complete"]), ([], [], True))
        expect.equal("kernels", pick(report.get("watch", report)["kernels"], "calls"), [KERNELS])
        if mode == "record":
            last = run.report("--scope", "last lap")
            expect.equal("kernels of the last lap", last["totals"]["kernels"], KERNELS // 20)
            expect.within("its shortest kernel", last["kernels"][0]["min_ns"], 100)
            expect.within("its usual one", last["kernels"][0]["p50_ns"] / report["kernels"][0]["p50_ns"], 0.8, 1.25)
            expect.within("the span of all", report["time"]["span_ns"] / (time.time_ns() - started_ns), 0.5, 1)
