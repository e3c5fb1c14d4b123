"""Kernels, copies, memsets, calls and allocations."""

import json
import time
from collections import Counter

import pytest
from checks import calls, capture, end_ns, kernels, pick

from tape import CATEGORIES, DIRECTIONS, MEMORIES, UNIFIED_EVENTS

MIB = 1 << 20


def test_kernels_keep_their_whole_names(record, play):
    run = record(*play("launch empty launch mangled launch long launch empty sync"))
    assert run.returncode == 0
    names = ["empty", "_ZN4demo5scaleIfLi4EEEvPT_", "long_" + "name_" * 1000 + "end", "empty"]
    assert kernels(run) == [(name, ()) for name in names]
    assert run.losses == {}
    assert run.notes == []
    assert capture(run) == {"kernels", "graph_nodes", "copies", "memory", "calls"}


def test_launch_shape(record, play):
    run = record(*play("describe_kernel mangled shape 6 3 2 32 4 2 2048 launch mangled cluster 2 launch mangled sync"))
    plain, clustered = pick(run.rows("kernel"), "shape")
    attributes = json.loads(run.expect("kernel"))
    for shape in plain, clustered:
        assert pick([shape], "grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z") == [(6, 3, 2, 32, 4, 2)]
        assert (shape["static_shared_bytes"], shape["dynamic_shared_bytes"]) == (512, 2048)
        assert shape["local_bytes"] == attributes["local_bytes"]
        # The hardware gives a thread at least 16 registers, and CUPTI reports that.
        assert shape["registers"] in (attributes["registers"], max(attributes["registers"], 16))
        assert shape["carveout_bytes"] is None
    assert pick([clustered], "cluster_x", "cluster_y", "cluster_z") == [(2, 1, 1)]
    assert not plain["cluster_x"]


def test_each_kernel_joins_its_launch_call(record, play):
    before_ns = time.time_ns()
    run = record(*play("tid main repeat 50 { launch empty } spin 20 sync"))
    launches, work = calls(run, "launch"), run.rows("kernel")
    assert pick(launches, "function", "thread", "result", "captured") == 51 * [
        ("cuLaunchKernel", int(run.expect("main")), 0, 0)
    ]
    assert pick(work, "correlation") == pick(launches, "correlation")
    assert len(set(pick(work, "correlation"))) == 51
    assert set(pick(work, "graph", "graph_node", "device")) == {(0, 0, 0)}
    assert before_ns < launches[0]["start_ns"] < end_ns(work[-1]) < time.time_ns()
    assert work[-1]["duration_ns"] >= 19_900_000


@pytest.mark.standin
def test_durations_are_exact_in_the_tape_and_the_report(record, play):
    run = record(*play("repeat 10 { launch empty } spin 3 spin 4 sync"))
    assert pick(run.rows("kernel"), "duration_ns") == [1000] * 10 + [3_000_000, 4_000_000]
    report = run.report()
    assert pick(report["kernels"], "name", "calls", "total_ns") == [("spin", 2, 7_000_000), ("empty", 10, 10_000)]
    assert pick([report["totals"]], "kernels", "kernel_time_ns", "launches", "lost") == [(12, 7_010_000, 12, 0)]
    assert report["complete"] is True


def test_a_storm_from_many_threads_loses_nothing(record, play):
    threads = " ".join(f"thread {{ stream {i} push t{i} repeat 4000 {{ launch empty }} pop }}" for i in range(1, 7))
    # NVTX's own start-up races between threads, so the main thread goes first.
    run = record(*play(f"init mark start {threads} join sync"))
    work = run.rows("kernel")
    assert Counter(pick(work, "scope")) == {(f"t{i}",): 4000 for i in range(1, 7)}
    assert len(set(pick(work, "scope", "stream"))) == len(set(pick(work, "stream"))) == 6
    launches = calls(run, "launch")
    assert sorted(pick(launches, "correlation", "scope")) == sorted(pick(work, "correlation", "scope"))
    assert len(set(pick(launches, "thread", "scope"))) == 6
    assert run.losses == {}


def test_many_short_lived_threads(record, play):
    run = record(*play("init repeat 300 { thread { push brief launch empty pop } join } sync"))
    assert kernels(run) == [("empty", ("brief",))] * 300
    assert (run.count("range"), run.losses) == (300, {})


def test_contexts_are_told_apart(record, play):
    run = record(*play("launch empty sync context launch other sync device 0 launch empty sync"))
    first, second, third = pick(run.rows("kernel"), "context")
    assert first == third != second
    assert pick(run.rows("device"), "device") == [0]


def test_device_properties(record, play):
    run = record(*play("describe_device launch empty sync"))
    assert run.rows("device") == [json.loads(run.expect("device"))]


@pytest.mark.standin
def test_several_devices(record, play):
    script = "device 2 describe_device launch empty device 0 describe_device launch other copy_to 2 4096 sync"
    run = record(*play(script + " device 2 sync"), env={"STANDIN_DEVICES": 3})
    assert [(row["shape"]["name"], row["device"]) for row in run.rows("kernel")] == [("empty", 2), ("other", 0)]
    assert [json.loads(text) in run.rows("device") for text in run.printed("device")] == [True, True]
    assert pick(run.rows("copy"), "direction", "from_device", "to_device", "bytes") == [
        (DIRECTIONS.index("peer"), 0, 2, 4096)
    ]


def test_copies_and_memsets(record, play):
    routes = ["pageable_in", "pageable_out", "pinned_in", "pinned_out", "on_device"]
    copies = " ".join(f"copy {route} {100_000 + i}" for i, route in enumerate(routes))
    run = record(*play(f"stream 1 scratch push move {copies} pop push clear memset 7 65536 pop sync"))
    rows = run.rows("copy")
    assert [(DIRECTIONS[r["direction"]], MEMORIES[r["from_memory"]], MEMORIES[r["to_memory"]]) for r in rows] == [
        ("to_device", "pageable", "device"),
        ("to_host", "device", "pageable"),
        ("to_device", "pinned", "device"),
        ("to_host", "device", "pinned"),
        ("on_device", "device", "device"),
    ]
    assert pick(rows, "bytes", "scope") == [(100_000 + i, ("move",)) for i in range(5)]
    assert pick(rows, "correlation") == pick(calls(run, "copy"), "correlation")
    (memset,) = run.rows("memset")
    assert (memset["bytes"], memset["value"] & 0xFF, MEMORIES[memset["memory"]]) == (65536, 7, "device")
    assert pick([memset], "correlation", "scope") == pick(calls(run, "memset"), "correlation", "scope")
    assert memset["scope"] == ("clear",)


def test_synchronization_names_its_stream(record, play):
    run = record(*play("stream 1 spin 20 stream 2 after 1 launch empty push blocked stream_sync pop sync"))
    spin, waiter = run.rows("kernel")
    assert pick(calls(run, "stream_wait"), "function", "stream") == [("cuStreamWaitEvent", waiter["stream"])]
    on_stream, on_context = calls(run, "sync")
    assert pick([on_stream], "function", "stream", "scope") == [("cuStreamSynchronize", waiter["stream"], ("blocked",))]
    assert pick([on_context], "function", "stream", "scope") == [("cuCtxSynchronize", None, ())]
    assert spin["stream"] != waiter["stream"]
    assert end_ns(on_stream) > spin["start_ns"] + spin["duration_ns"] // 2


def test_failed_calls_keep_their_result_and_are_not_losses(record, play):
    run = record(*play("bad_launch bad_alloc launch empty sync"))
    launch_error, alloc_error = map(int, run.printed("error"))
    assert 0 not in (launch_error, alloc_error)
    assert pick(calls(run, "launch"), "result") == [launch_error, 0]
    assert pick(calls(run, "allocate"), "result") == [alloc_error]
    assert [row for row in run.rows("memory") if row["bytes"] > 1 << 40] == []
    assert (run.count("kernel"), run.losses) == (1, {})


def test_allocations_and_frees(record, play):
    kinds = {"device": "device", "pinned": "pinned", "managed": "managed", "pool": "device"}
    steps = " ".join(f"push {kind} alloc {kind} {2 * MIB} pop push free free pop" for kind in kinds)
    run = record(*play(f"stream 1 launch empty {steps} sync"))
    rows = [row for row in run.rows("memory") if row["scope"]]
    expected = []
    for (kind, memory), address in zip(kinds.items(), map(int, run.printed("address")), strict=True):
        stream = run.rows("kernel")[0]["stream"] if kind == "pool" else None
        common = (address, 2 * MIB, MEMORIES.index(memory), stream)
        expected += [(0, (kind,), *common), (1, ("free",), *common)]
    rows.sort(key=lambda row: row["correlation"])
    assert pick(rows, "freed", "scope", "address", "bytes", "memory", "stream") == expected
    assert pick(rows[0::2], "correlation") == pick(calls(run, "allocate"), "correlation")
    assert pick(rows[1::2], "correlation") == pick(calls(run, "free"), "correlation")


@pytest.mark.parametrize("kind", ["virtual", "virtual_released"])
def test_virtual_memory_counts_once_and_until_it_is_unmapped(record, play, kind):
    run = record(*play(f"init push make alloc {kind} {4 * MIB} pop push drop free pop"))
    rows = [row for row in run.rows("memory") if row["scope"]]
    common = (4 * MIB, MEMORIES.index("device"), 0)
    assert pick(rows, "freed", "scope", "bytes", "memory", "device") == [
        (0, ("make",), *common),
        (1, ("drop",), *common),
    ]
    assert rows[0]["address"] == rows[1]["address"]


@pytest.mark.parametrize("options", [[], ["--all-calls"]], ids=["default", "all"])
def test_other_calls_are_recorded_on_request(record, play, options):
    run = record(*play("init push asked query launch empty pop sync"), options=options)
    asked = [(row["function"], CATEGORIES[row["category"]]) for row in run.rows("call") if row["scope"]]
    assert [(name.removesuffix("_v2"), category) for name, category in asked] == [
        *([("cuMemGetInfo", "other")] if options else []),
        ("cuLaunchKernel", "launch"),
    ]
    assert ("all_calls" in capture(run)) == bool(options)


def test_the_recorders_own_calls_are_not_recorded(record, play):
    run = record(*play("tid main launch empty sync"), options=["--all-calls"])
    assert set(pick(run.rows("call"), "thread")) == {int(run.expect("main"))}
    assert "cuDeviceGetName" not in pick(run.rows("call"), "function")


@pytest.mark.standin
@pytest.mark.parametrize("options", [[], ["--all-calls"]], ids=["default", "all"])
def test_a_runtime_call_shares_the_correlation_of_its_driver_call(record, play, options):
    run = record(*play("init push step runtime_launch pop sync"), options=options)
    (kernel,) = run.rows("kernel")
    joined = [row for row in run.rows("call") if row["correlation"] == kernel["correlation"]]
    assert [(row["function"], CATEGORIES[row["category"]], row["scope"]) for row in joined] == [
        *([("cudaLaunchKernel", "other", ("step",))] if options else []),
        ("cuLaunchKernel", "launch", ("step",)),
    ]
    assert kernel["scope"] == ("step",)
    assert run.report()["totals"]["launches"] == 1


def test_launch_stacks(record, play, build):
    run = record(*play("launch empty launch empty repeat 1 { launch empty } sync"), options=["--stacks"])
    stacks = pick(calls(run, "launch"), "stack")
    program = (build / "tests/programs/play").resolve()
    own = [[frame for frame in stack if frame["module"] == str(program)] for stack in stacks]
    named = [[frame["symbol"] for frame in stack if frame["symbol"] not in (None, "_start")] for stack in own]
    assert named[0] == ["play_launch", "run_launch", "play_block", "main"]
    assert named[2] == ["play_launch", "run_launch", "play_block", "run_repeat", "play_block", "main"]
    assert stacks[0] == stacks[1]
    assert all(0 < frame["offset"] < program.stat().st_size for frame in own[0])
    assert not [frame for frame in stacks[0] if "libwarptape" in frame["module"] or "libcupti" in frame["module"]]
    assert "stacks" in capture(run)


def test_stacks_and_unified_memory_are_off_by_default(record, play):
    run = record(*play("alloc managed 65536 touch sync free"))
    assert [bool(row["stack"]) for row in calls(run, "launch")] == [False]
    assert run.rows("unified") == []


@pytest.mark.standin
def test_unified_memory_events(record, play):
    run = record(*play("alloc managed 65536 touch sync free"), options=["--unified-memory"])
    events = {UNIFIED_EVENTS[row["event"]]: row for row in run.rows("unified")}
    assert sorted(events) == ["gpu_fault", "to_device"]
    assert pick(events.values(), "address", "device", "duration_ns") == [(int(run.expect("address")), 0, 1000)] * 2
    assert events["to_device"]["bytes"] == 65536
    assert "unified_memory" in capture(run)


def test_profiler_ranges_bound_the_capture_repeatedly(record, play):
    window = "push in profile { launch empty launch empty sync } pop"
    script = f"launch other sync push kept alloc device 4096 pop repeat 3 {{ {window} launch other sync }}"
    run = record(*play(script), options=["--profiler-range"])
    assert pick(run.rows("kernel"), "scope") == [("in",)] * 6
    assert {name for name, _ in kernels(run)} == {"empty"}
    switches = [row for row in run.rows("tracing") if row["reason"] == "profiler_range"]
    assert pick(switches, "on")[-6:] == [1, 0] * 3
    assert sum(pick(run.rows("tracing"), "on")) == 3
    periods = pick(switches[-6:], "time_ns")
    launches = calls(run, "launch")
    assert [sum(time_ns < row["start_ns"] for time_ns in periods) for row in launches] == [1, 1, 3, 3, 5, 5]
    assert (int(run.expect("address")), 4096) in pick(run.rows("memory"), "address", "bytes")
    assert "profiler_range" in capture(run)
    report = run.report()
    assert set(pick(report["untraced"], "reason")) == {"profiler_range"}
    assert "interrupted" not in report
    assert "outside --profiler-range" in " ".join(record.warptape("report", run.path).stdout.split())
    assert run.losses == {}


def test_profiler_calls_change_nothing_by_default(record, play):
    run = record(*play("launch other profile { launch empty } launch other sync"))
    assert kernels(run) == [("other", ()), ("empty", ()), ("other", ())]
    assert pick(run.rows("tracing"), "on", "reason") == [(1, "start")]
