"""Python frameworks. What they launch on their own account is counted by the floor probe."""

import itertools

import pytest
from gpu_checks import TIMEOUT_S, Expectations, kernel_names, kernel_scopes, script, start_floor

import tape


def test_pytorch(record):
    command, env = script("torch", needs="torch"), {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    floor = start_floor(record, *command, env=env)
    run = record(*command, env=env, timeout=TIMEOUT_S)
    with Expectations(run) as expect:
        expect.same_as(floor)
        expect.equal("streams, as the forked workers use no CUDA", len(run.streams), 1)
        scopes = kernel_scopes(run)
        known = {
            ("eager",): 17,
            ("step", "update"): 24,
            ("replay", "captured"): 11,
            ("replay", "captured", "inner"): 22,
        }
        expect.equal("scopes", {scope: scopes[scope] for scope in known}, known)
        expect.within("forward kernels", scopes["step", "forward"], 6 * 4)
        expect.equal("steps", sum(row["scope"] == ("step",) for row in run.rows("range")), 6)

        def peak_of(rows):
            return max(itertools.accumulate(-row["bytes"] if row["freed"] else row["bytes"] for row in rows), default=0)

        on_device = [row for row in run.rows("memory") if tape.MEMORIES[row["memory"]] == "device"]
        on_device.sort(key=lambda row: row["time_ns"])
        # With expandable segments, PyTorch's own memory is what it maps. cuBLAS allocates some more.
        mapping = {
            row["correlation"] for row in run.rows("call") if row["function"] in ("cuMemSetAccess", "cuMemUnmap")
        }
        mapped = peak_of(row for row in on_device if row["correlation"] in mapping)
        expect.equal("peak of PyTorch's memory", mapped, int(run.printed("peak")[0]))
        reported = [memory["peak_bytes"] for memory in run.report()["memory"] if memory["kind"] == "device"]
        expect.equal("peak memory in the report", reported, [peak_of(on_device)])


@pytest.mark.parametrize(
    ("framework", "kernel"), [("triton", "advance"), ("jax", ""), ("cupy", "advance"), ("numba", "advance")]
)
def test_framework(record, framework, kernel):
    """XLA chooses its own kernel names, so JAX's kernel is known by its count alone."""
    command, env = script(framework, needs=framework), {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    floor = start_floor(record, *command, env=env)
    run = record(*command, env=env, timeout=TIMEOUT_S)
    with Expectations(run) as expect:
        expect.same_as(floor)
        names = kernel_names(run)
        expect.equal(f"kernels run 37 times among {names}", sum(kernel in n and names[n] == 37 for n in names), 1)
