"""The profiling engines on a GPU: what they measure, and that the program cannot tell."""

import csv
import io
import shutil
import subprocess
from collections import Counter

import pytest
from gpu_checks import TIMEOUT_S, built, calls, kernel_names
from harness import until
from profiles import INSTRUCTIONS, LAUNCHES, NONE, REPLAY, SCOPE, measured, messages, real, samples

pytestmark = pytest.mark.alone
READ = "dram__bytes_read.sum"
COUNT = 1 << 21


@pytest.fixture
def profile(record):
    def run(scene, *options, mode="profile", result=0):
        run = record(built(record.build, "tests/gpu/replayed"), scene, mode=mode, options=options, timeout=TIMEOUT_S)
        assert (run.returncode, run.printed("result")[-1:]) == (0, [str(result)]), run.stderr
        return run

    return run


def test_a_replay_leaves_no_trace(profile):
    run = profile("state", "-k", "accumulate", "--count", "2", result=3 * (COUNT - 1) + 3330)
    assert (run.losses, messages(run)) == ({}, [])
    names = kernel_names(run)
    assert sorted(count for name, count in names.items() if "bump" not in name) == [1, 3], names
    assert [len(run.rows("copy")), len(run.rows("memset"))] == [3, 4]
    first, second = measured(run, "accumulate")
    assert (first["method"], second["method"]) == (REPLAY, REPLAY), first["reason"]
    launches = {row["correlation"] for row in run.rows("kernel") if "accumulate" in row["shape"]["name"]}
    assert {first["correlation"], second["correlation"]} < launches
    for each in (first, second):
        assert each["metrics"][INSTRUCTIONS] == sum(row["executions"] for row in each["counts"])
        sectors = sum(each["metrics"][f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum"] for op in ("ld", "st"))
        assert sum(row["global_sectors"] for row in each["counts"]) == pytest.approx(sectors, rel=0.01)
        assert max(row["active_threads"] for row in each["counts"]) == COUNT
    assert samples(run, "accumulate", dense=True) > 1000
    assert {row["file"] for row in first["counts"]} <= {row["file"] for row in run.rows("file_part")}


def test_what_reaches_the_host_is_not_replayed(profile):
    run = profile("host", "-k", "bump,talk", "--metrics", "instructions,l2_hit_percent", result=48)
    assert run.stdout.count("line\n") == 2
    (direct,), (indirect,), (talk,) = (measured(run, name) for name in ("4bump", "bump_through", "talk"))
    assert (direct["method"], direct["reason"]) == (LAUNCHES, "it takes a pointer to host memory")
    assert (indirect["method"], indirect["reason"]) == (LAUNCHES, "pinned host memory changed while it ran")
    assert (talk["method"], talk["reason"]) == (NONE, "it can print, allocate or launch from the device")
    assert direct["metrics"][INSTRUCTIONS] == sum(row["executions"] for row in direct["counts"])
    assert set(run.losses) == {"measured"}
    assert run.count("kernel") + run.losses["measured"] == 50


def test_another_threads_pinned_memory_is_left_alone(profile):
    run = profile("loader", "--engines", "counters")
    assert [row["method"] for row in measured(run, "churn")] == [REPLAY, REPLAY]


def test_a_kernel_that_waits_for_its_launcher_is_let_go(profile):
    (row,) = measured(profile("waiting", result=1), "await_flag")
    assert row["method"] == NONE
    assert "did not end" in row["reason"]


def test_l2_is_warm_or_cold(profile):
    options = ("--engines", "counters", "--metrics", "dram_read_bytes,dram__bytes_raed.sum", "--cache")
    warm, cold = (profile("cached", *options, cache) for cache in ("warm", "cold"))
    assert measured(warm, "sum_all")[0]["metrics"][READ] < 0.1 * 4 * COUNT
    assert measured(cold, "sum_all")[0]["metrics"][READ] == pytest.approx(4 * COUNT, rel=0.05)
    assert (cold.stream.labels["cache"], cold.stream.labels["clocks"]) == ("cold", "untouched")
    (message,) = messages(warm)
    assert f"'dram__bytes_raed.sum', and the nearest is {READ}" in message


def test_a_new_context_is_profiled_too(profile):
    run = profile("reset")
    assert [measured(run, name)[0]["method"] for name in ("sum_all", "churn")] == [REPLAY, REPLAY], run.stderr
    assert samples(run, "churn")
    (message,) = messages(run)
    assert "the sass engine serves only the first context" in message


def test_graphs_are_traced_after_a_kernel_that_was_only_timed(profile):
    run = profile("late_graph", "--max-kernels", "1", "--metrics", "duration_ns")
    assert (run.count("kernel"), run.count("measurement")) == (49, 1)


def test_every_engine_in_passes(profile):
    run = profile("steps", "--engines", "all", "--rerun", "--pm-period", "100us")
    passes = {stream.labels["pass"]: stream for stream in run.streams}
    assert {number: (s.labels.get("engines"), s.labels.get("timing")) for number, s in passes.items()} == {
        "1": (None, None),
        "2": ("pc,counters,sass", "no"),
        "3": ("pm", "no"),
        "4": ("scopes", "no"),
    }
    assert (run.losses, messages(run)) == ({}, [])
    assert [stream.count("kernel") for stream in passes.values()] == [48] * 4
    assert samples(run, "churn") > samples(run, "sum_all") > 0
    (kernel,), (scope,) = measured(run, "sum_all"), measured(run, "step")
    assert (kernel["scope"], scope["scope"], scope["method"]) == (("step",), ("step",), SCOPE)
    assert scope["metrics"][READ] == pytest.approx(32 * 4 * COUNT, rel=0.25)

    busy = [row for row in passes["3"].rows("pm_sample") if row["name"].startswith("sm__cycles_active")]
    for row in [row for row in passes["3"].rows("kernel") if "churn" in row["shape"]["name"]][1:]:
        end_ns = row["start_ns"] + row["duration_ns"]
        inside = [real(s["value"]) for s in busy if row["start_ns"] < s["start_ns"] < end_ns - s["duration_ns"]]
        assert min(inside) > 80


@pytest.mark.parametrize("engines", ["pc,counters,sass", "pm"])
def test_engines_start_late_in_a_window(profile, engines):
    options = ("--engines", engines, "--delay", "600ms", "--duration", "1500ms")
    run = profile("long", *options, mode="watch")
    if engines == "pm":
        assert (messages(run), run.count("pm_sample") > 1000) == ([], True)
        return
    (message,) = messages(run)
    assert "they were loaded before profiling began" in message
    assert run.count("kernel") + run.losses["measured"] == pytest.approx(
        len(calls(run, "launch", "graph_launch")), abs=2
    )
    assert samples(run, "sum_all")
    (row,) = measured(run, "sum_all")
    assert (row["method"], row["reason"]) == (LAUNCHES, "profiling began after CUDA had started")
    assert row["metrics"][INSTRUCTIONS] == sum(count["executions"] for count in row["counts"])


def test_counters_in_use_are_reported(record, profile):
    rival = record.start(built(record.build, "tests/gpu/replayed"), "long", options=("--engines", "pm"))
    rival.await_stream()
    until(lambda: rival.count("pm_sample"), "the rival to have the counters")
    run = profile("cached")
    assert run.count("kernel") == 1
    assert messages(run)
    assert all("in use" in message for message in messages(run)), messages(run)
    rival.finish()


EXACT = (
    INSTRUCTIONS,
    *(f"l1tex__t_{what}_pipe_lsu_mem_global_op_{op}.sum" for what in ("requests", "sectors") for op in ("ld", "st")),
    "smsp__sass_thread_inst_executed_op_hfma_pred_on.sum",
    "smsp__inst_executed_op_local_ld.sum",
)
RATES = (
    "gpu__time_duration.sum",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__inst_executed.avg.per_cycle_active",
    "l1tex__t_sector_hit_rate.pct",
)


def test_counters_equal_nsight_computes(record):
    """With L2 emptied, as the two leave it in different states otherwise."""
    if not shutil.which("ncu"):
        pytest.skip("ncu is not installed")
    program, metrics = built(record.build, "tests/gpu/slow_kernels"), ",".join(EXACT + RATES)
    options = ("--engines", "counters", "--metrics", metrics, "--cache", "cold")
    run = record(program, mode="profile", options=options, timeout=TIMEOUT_S)
    policy = ("--clock-control", "none", "--cache-control", "all")
    command = ("ncu", *policy, "--metrics", metrics, "--csv", "--print-units", "base", "--print-kernel-base", "mangled")
    printed = subprocess.run([*command, program], capture_output=True, text=True, timeout=TIMEOUT_S, check=True).stdout
    differences, compared = [], Counter()
    for row in csv.DictReader(io.StringIO(printed[printed.index('"ID"') :])):
        kernel, name, theirs = row["Kernel Name"], row["Metric Name"], float(row["Metric Value"].replace(",", ""))
        ours = measured(run, kernel)[0]["metrics"][name]
        compared[kernel] += 1
        # ncu prints two decimals, and a percentage near 0 is noise.
        slack = 0.5 if "pct" in name else 0.005
        print(f"{kernel} {name} {ours:.3f} {theirs}")
        if ours != (theirs if name in EXACT else pytest.approx(theirs, rel=0.05, abs=slack)):
            differences.append((kernel, name, ours, theirs))
    assert list(compared.values()) == [len(EXACT + RATES)] * 8
    assert differences == []
