"""The profiling engines from Python, from warptape.testing and from gpufl, and the list of this GPU's metrics."""

import json
from pathlib import Path

import pytest
from gpu_checks import TIMEOUT_S, built

pytestmark = pytest.mark.alone


def test_metrics_are_those_of_this_gpu(record):
    done = record.warptape("metrics", "--json", "instructions")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["metrics"][0]["passes"] == 1


def test_python_profiles_itself_and_gpufl_runs_each_engine(python, warptape, tmp_path):
    from warptape import gpufl

    source = """
        import os, driver, warptape
        from warptape import gpufl

        with warptape.profile(kernel="spin") as made, warptape.scope("step"):
            driver.spin(1)
        kernel = made.tape.profile["spin"]
        (launch,) = kernel.measurements
        assert (made.missing, launch.scope, launch.json["method"]) == ([], "step", "replay"), made.missing
        assert launch["instructions"] > 0 < kernel.counts["executions"] and kernel.stalls

        # CUDA has started, so nothing is replayed from here on.
        del os.environ["WARPTAPE_OUTPUT"]
        for engine in (None, "SassMetrics", "RangeProfiler", "PmSampling", "RangeProfilerKernelReplay"):
            gpufl.init("app", f"{engine}/log", profiling_engine=engine)
            with gpufl.Scope("step"):
                driver.launch("spin", 24, 1_000_000)
                driver.sync()
            gpufl.shutdown()
    """
    run = python(source, timeout=TIMEOUT_S)

    def session(engine):
        found = gpufl.analyzer.GpuFlightSession(tmp_path / str(engine))
        print(gpufl.report.TextReport(found).generate().partition("Range Profiler Counters")[2])
        assert found.tape.report["notes"] == [], run.stderr
        return found.tape, "".join(path.read_text() for path in Path(tmp_path, str(engine)).glob("*.log"))

    for engine, table, logged in [
        (None, "pc_sample", "smsp__pcsamp_warps_issue_stalled_"),
        ("SassMetrics", "instruction", "smsp__sass_inst_executed"),
        ("RangeProfiler", "metric", '"perf_metric_event"'),
        ("PmSampling", "pm_sample", '"pm_sample_batch"'),
        ("RangeProfilerKernelReplay", "metric", '"kernel_perf_metric_event"'),
    ]:
        tape, logs = session(engine)
        assert next(iter(warptape._tables.rows_of(tape._reader, table)), None) and logged in logs, engine


def test_a_test_gets_metrics(testing, build, surroundings):
    metrics = ["load_requests", "load_sectors"]
    run = testing.run(built(build, "tests/gpu/slow_kernels"), metrics=metrics, kernel="strided", count=1)
    launch = run.measurement("strided")
    assert launch["load_sectors"] == 32 * launch["load_requests"] == launch.grid[0] * launch.block[0]
