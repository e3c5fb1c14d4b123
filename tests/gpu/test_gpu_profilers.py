"""warptape beside other users of CUPTI."""

import json

import pytest
from gpu_checks import TIMEOUT_S, Expectations, built, finish_reference, script, start_floor
from other_profilers import TOOLS, find_tool, summarize_trace


def record_with_profiler(record, folder, command, env, alone_env=None):
    """Runs the program with its profiler under warptape and alone, and without its profiler under the floor probe."""
    for name in ("alone", "shared"):
        (folder / name).mkdir()
    alone = record.spawn(*command, folder / "alone", env=env | (alone_env or {}))
    floor = start_floor(record, *command, env=env)
    run = record(*command, folder / "shared", env=env, timeout=TIMEOUT_S)
    return run, finish_reference(alone), floor


def test_torch_profiler_twice_with_graphs(record, tmp_path):
    # On its own, PyTorch must not tear CUPTI down between the windows: that kills a context with traced graphs.
    command = script("torch_profiler", needs="torch")
    run, _, floor = record_with_profiler(record, tmp_path, command, {}, alone_env={"TEARDOWN_CUPTI": "0"})
    with Expectations(run) as expect:
        expect.same_as(floor)
        for trace in ("1.json", "3.json"):
            alone, shared = (summarize_trace(tmp_path / name / trace) for name in ("alone", "shared"))
            expect.within(f"{trace} kernels", shared["kernels"].total(), 5 * 4 + 1)
            expect.equal(f"{trace} kernel names", shared["kernels"], alone["kernels"])
            expect.equal(f"{trace} launches", shared["launched by"], alone["launched by"])
            expect.equal(f"{trace} mistimed kernels ({alone['mistimed']} without warptape)", shared["mistimed"], 0)


def test_jax_profiler(record, tmp_path):
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    run, alone, floor = record_with_profiler(record, tmp_path, script("jax", needs="jax"), env)
    with Expectations(run) as expect:
        expect.same_as(floor)
        profiled = json.loads(run.printed("profiled")[0])
        expect.equal("what JAX's profiler saw", profiled, json.loads(alone.printed("profiled")[0]))
        expect.equal(f"kernels run 37 times among {profiled}", list(profiled.values()).count(37), 1)


@pytest.mark.alone
@pytest.mark.parametrize("tool", TOOLS)
def test_nsight_keeps_the_gpu_and_the_job_is_unharmed(record, build, tmp_path, tool):
    path = tmp_path / "run"
    command = [record.program, "record", "-o", path, "--", built(build, "tests/gpu/scenes"), "threads"]
    run = record.spawn(find_tool(tool), *TOOLS[tool], *command, path=path).finish()
    # The tool's own exit status is left out: it also depends on permissions and on its report converter.
    output = run.stdout + run.stderr
    assert "result 1000" in run.stdout, output
    assert [row["exit_status"] for row in run.launcher.rows("end")] == [0], output
    assert {note["topic"] for note in run.notes} == {"other_profiler"}, output
    assert run.count("kernel") == 0
