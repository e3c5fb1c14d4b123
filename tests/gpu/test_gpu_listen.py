"""warptape/listen.h with the CUDA runtime, and beside torch.profiler."""

import re

import pytest
from checks import pick
from gpu_checks import TIMEOUT_S, built, script
from listening import ENTRY, EXIT, calls, records
from other_profilers import summarize_trace

LAUNCHES, MEMORY, SYNC, RUNTIME, DRIVER = range(1, 6)


@pytest.mark.parametrize(("mode", "late"), [(None, False), (None, True), ("record", False), ("watch", True)])
def test_the_runtime_domain_and_the_presets(record, build, mode, late):
    command = [built(build, "tests/gpu/listened"), *["late"] * late]
    run = record(*command, mode=mode) if mode else record.spawn(*command).finish()
    assert run.returncode == 0, run.stderr

    def of_runtime(preset, site=ENTRY):
        return [row for row in calls(run, preset, site) if row["domain"] == 2]

    (kernel,) = records(run)
    assert kernel["occupancy"] == float(run.expect("occupancy"))
    assert pick(calls(run, LAUNCHES), "domain", "site") == [(2, ENTRY), (1, ENTRY), (1, EXIT), (2, EXIT)]
    assert set(pick(calls(run, LAUNCHES), "correlation", "name")) == {(kernel["correlation"], kernel["name"])}
    assert pick(of_runtime(MEMORY, EXIT), "function", "bytes", "result") == [
        ("cudaMalloc", 4, 0),
        ("cudaMemset", 0, 0),
        ("cudaMemcpy", 0, 0),
        ("cudaMalloc", 1 << 50, 2),
        ("cudaFree", 0, 0),
    ]
    assert pick(of_runtime(SYNC), "id", "function") == [(165, "cudaDeviceSynchronize")] * 2
    assert [set(pick(calls(run, preset), "domain")) for preset in (RUNTIME, DRIVER)] == [{2}, {1}]
    assert ("cudaGetErrorName", -1) in pick(of_runtime(RUNTIME, EXIT), "function", "result")
    assert sorted(pick(of_runtime(RUNTIME), "id")) == sorted(pick(of_runtime(RUNTIME, EXIT), "id"))


def test_the_example_beside_torch_profiler(record, build, tmp_path):
    command = script("torch_profiler", needs="torch")
    recorded = record.start(*command)
    env = {"LD_PRELOAD": built(build, "examples/liblisten.so")}
    run = record.spawn(*command, tmp_path, env=env).finish(TIMEOUT_S)
    assert run.returncode == 0, run.stderr
    kernels = recorded.finish(TIMEOUT_S).count("kernel")
    assert re.findall(r"(\d+) kernels, (\d+) missed", run.stderr) == [(str(kernels), "0")]
    for trace in ("1.json", "3.json"):
        assert summarize_trace(tmp_path / trace)["kernels"].total() >= 5 * 4 + 1
