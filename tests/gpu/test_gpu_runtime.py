"""Programs that use the CUDA runtime directly, whose every launch is known."""

import json
import math
from collections import Counter

import pytest
from gpu_checks import Expectations, built, calls, kernel_names, kernel_scopes

import tape

# CUPTI reports what a launch is given, and a thread never gets fewer.
LEAST_REGISTERS = 16


@pytest.fixture
def scenes(build):
    return built(build, "tests/gpu/scenes")


@pytest.fixture
def example(build):
    return built(build, "examples/pipeline")


def record_shapes(record, runtime="static"):
    """Gives the run, and by name what the CUDA runtime said of each launch."""
    run = record(built(record.build, f"tests/gpu/shapes_{runtime}"))
    assert run.returncode == 0, run.stderr
    return run, {launch["name"]: launch for launch in map(json.loads, run.printed("kernel"))}


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_launch_shapes_and_device_match_the_runtime(record, runtime):
    run, launches = record_shapes(record, runtime)
    with Expectations(run) as expect:
        threads = sum(math.prod(launch["grid"] + launch["block"]) for launch in launches.values())
        expect.equal("result", run.printed("result"), [str(threads)])
        expect.whole_tape(len(launches))
        expect.equal("names", kernel_names(run), dict.fromkeys(launches, 1))
        for shape in (row["shape"] for row in run.rows("kernel")):
            name, launch = shape["name"], launches[shape["name"]]
            for key in ("grid", "block"):
                expect.equal(f"{name} {key}", [shape[f"{key}_{axis}"] for axis in "xyz"], launch[key])
            for key in ("static_shared_bytes", "dynamic_shared_bytes"):
                expect.equal(f"{name} {key}", shape[key], launch[key])
            expect.equal(f"{name} cluster", shape["cluster_x"] or 0, launch["cluster_x"])
            registers = launch["registers"]
            expect.within(f"{name} registers", shape["registers"], registers, max(registers, LEAST_REGISTERS))
        device, stored = json.loads(run.printed("device")[0]), run.rows("device")[0]
        expect.equal("device", {key: stored[key] for key in device}, device)


def test_local_memory_matches_the_runtime(record):
    run, launches = record_shapes(record)
    assert launches["local_array"]["local_bytes"] > 0
    stored = {row["shape"]["name"]: row["shape"]["local_bytes"] for row in run.rows("kernel")}
    assert stored == {name: launch["local_bytes"] for name, launch in launches.items()}


def test_occupancy_matches_the_runtime(record):
    run, launches = record_shapes(record)
    reported = {kernel["name"]: kernel["shapes"][0]["blocks_per_sm"] for kernel in run.report()["kernels"]}
    assert reported == {name: launch["blocks_per_sm"] for name, launch in launches.items()}


@pytest.mark.parametrize(("program", "streams"), [("scenes", 1), ("scenes_per_thread", 4)])
def test_threads_keep_their_own_scopes_and_default_streams(record, build, program, streams):
    run = record(built(build, f"tests/gpu/{program}"), "threads")
    with Expectations(run) as expect:
        expect.equal("result", run.printed("result"), ["1000"])
        expect.whole_tape(1000)
        expect.equal("scopes", kernel_scopes(run), {(f"thread {n}",): 100 * n for n in range(1, 5)})
        expect.equal("streams", len({row["stream"] for row in run.rows("kernel")}), streams)
        by_thread = Counter(row["thread"] for row in calls(run, "launch"))
        expect.equal("launches by thread", sorted(by_thread.values()), [100, 200, 300, 400])


def test_recording_continues_across_a_device_reset(record, scenes):
    run = record(scenes, "reset")
    with Expectations(run) as expect:
        expect.equal("result", run.printed("result"), ["200"])
        expect.whole_tape(200)
        expect.equal("names", kernel_names(run), {"tick": 100, "tock": 100})


def test_work_running_at_exit_is_stored_or_counted(record, scenes):
    run = record(scenes, "unsynchronized")
    with Expectations(run) as expect:
        expect.equal("result", run.printed("result"), ["100"])
        expect.equal("launches", len(calls(run, "launch")), 111)
        expect.within("stored", run.count("kernel"), 100, 111)
        expect.equal(f"stored and lost, with {run.losses}", run.count("kernel") + sum(run.losses.values()), 111)
        expect.equal("complete", run.report()["complete"], True)


def test_all_calls_and_stacks(record, scenes):
    run = record(scenes, "threads", options=["--all-calls", "--stacks"])
    with Expectations(run) as expect:
        expect.equal("result", run.printed("result"), ["1000"])
        expect.whole_tape(1000)
        functions = [row["function"] for row in run.rows("call")]
        for name, times in {"cudaLaunchKernel": 1000, "cudaStreamSynchronize": 4, "cudaMalloc": 1}.items():
            expect.equal(name, sum(name in function for function in functions), times)
        expect.equal("launches", run.report()["totals"]["launches"], 1000)
        modules = [{frame["module"] or "" for frame in row["stack"] or []} for row in calls(run, "launch")]
        expect.equal("stacks in the program", sum(any(m.endswith("scenes") for m in each) for each in modules), 1000)


def test_unified_memory_migrations(record, scenes):
    run = record(scenes, "managed", options=["--unified-memory"])
    with Expectations(run) as expect:
        size = 256 * 1024
        expect.equal("result", run.printed("result"), [str(2 * size // 4)])
        expect.whole_tape(1)
        managed = [row for row in run.rows("memory") if tape.MEMORIES[row["memory"]] == "managed"]
        expect.equal("allocation", [(row["freed"], row["bytes"]) for row in managed], [(0, size), (1, size)])
        for event in ("to_device", "to_host"):
            moved = sum(row["bytes"] for row in run.rows("unified") if tape.UNIFIED_EVENTS[row["event"]] == event)
            expect.within(f"bytes {event}", moved, size)


def test_profiler_ranges_bound_the_capture(record, scenes):
    run = record(scenes, "profiler_range", options=["--profiler-range"])
    with Expectations(run) as expect:
        expect.equal("result", run.printed("result"), ["360"])
        expect.whole_tape(60)
        expect.equal("names", kernel_names(run), {"tick": 60})
        expect.equal("traced periods", sum(row["on"] for row in run.rows("tracing")), 2)


def test_the_example(record, example):
    bare = record.spawn(example).finish()
    run = record(example)
    with Expectations(run) as expect:
        expect.equal("output", (run.returncode, run.stdout), (bare.returncode, bare.stdout))
        expect.whole_tape(2800)
        scopes = {("step", "add heat"): 100, ("step", "diffuse"): 2400, ("step", "measure"): 300}
        expect.equal("scopes", kernel_scopes(run), scopes)
        names = {"add_heat": 100, "diffuse": 2400, "reduce<Sum>": 100, "reduce<Max>": 100, "histogram": 100}
        kernels = run.report()["kernels"]
        expect.equal("names", {name: sum(k["calls"] for k in kernels if name in k["name"]) for name in names}, names)
        expect.equal("graph nodes", len({row["graph_node"] for row in run.rows("kernel") if row["graph"]}), 24)
        expect.equal("graph launches", len(calls(run, "graph_launch")), 100)
        copies = Counter((tape.MEMORIES[r["from_memory"]], tape.MEMORIES[r["to_memory"]]) for r in run.rows("copy"))
        expect.equal(
            "copies", copies, {("pageable", "device"): 1, ("pinned", "device"): 100, ("device", "pinned"): 100}
        )
        expect.equal("memsets", run.count("memset"), 100)
        expect.equal("synchronizations", len(calls(run, "sync")), 101)
        expect.within("tape bytes", sum(file.stat().st_size for file in run.path.rglob("*.wts")), 1, 60_000)


def test_graphs_as_launches(record, example):
    run = record(example, options=["--graphs", "launches"])
    with Expectations(run) as expect:
        expect.equal("kernels", run.count("kernel"), 400)
        expect.equal("graphs", Counter(row["scope"] for row in run.rows("graph")), {("step", "diffuse"): 100})
        expect.equal("losses", run.losses, {})


def test_telemetry(record, example):
    run = record(example, options=["--telemetry", "20ms"])
    with Expectations(run) as expect:
        samples = run.rows("gpu_sample")
        expect.within("GPU samples", len(samples), 3)
        expect.within("host samples", run.count("host_sample"), 3)
        plausible = {
            "utilization_percent": (0, 100),
            "memory_used_bytes": (256 << 20, run.rows("device")[0]["memory_bytes"]),
            "power_mw": (1000, 2_000_000),
            "temperature_c": (5, 120),
            "sm_clock_mhz": (100, 5000),
        }
        for key, bounds in plausible.items():
            highest = max((row[key] for row in samples if row[key] is not None), default=None)
            expect.within(f"highest {key}", highest, *bounds)
