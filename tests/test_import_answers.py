"""Real traces of other tools, and their known answers."""

import json
import os
from pathlib import Path

import pytest

import tape

pytestmark = pytest.mark.usefixtures("without_thread_sanitizer")

TIMES = ("span_ns", "busy_ns", "compute_ns", "communication_ns", "overlap_ns")
# Kernels, their time, and TIMES. Those of gpufl's log are with its other tests.
ANSWERS = {
    "torch/resnet50-v100": (8772, 591532000, 996477000, 603558000, 591532000, 0, 0),
    "torch/nccl-a100": (2700, 162532340, 660551005, 157500014, 115655847, 46876493, 7317025),
    "torch/gpt-h200": (972, 72874326, 88245767, 73210795, 72864784, 0, 0),
    "torch/mi250": (14, 110881, 8911887, 149042, 110881, 0, 0),
    "torch/cpu-only": (0, 0),
    "two-ranks/rank-0": (1154, 606519000, 1222847000, 547656000, 210320000, 396199000, 59216000),
    "two-ranks/rank-1": (1104, 651026000, 1231186000, 580050000, 271973000, 379053000, 75530000),
}


@pytest.fixture
def traces():
    if not (shared := os.environ.get("WARPTAPE_TEST_DATA")):
        pytest.skip("WARPTAPE_TEST_DATA is not set")
    return Path(shared) / "traces"


@pytest.fixture
def report(record, traces):
    def run(name, *flags):
        done = record.warptape("report", "--json", *flags, traces / name)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return run


def figures(result):
    times = [result["time"][key] for key in TIMES] if result["time"] else []
    return (result["totals"]["kernels"], result["totals"]["kernel_time_ns"], *times)


@pytest.mark.parametrize("name", ANSWERS)
def test_the_answers_hold_to_the_nanosecond(report, name):
    result = report(f"{name}.json.gz")
    assert figures(result) == ANSWERS[name]
    assert result["complete"] and result["notes"] == []


def test_one_ranks_compute_does_not_hide_anothers_communication(record, traces, report):
    ranks = (ANSWERS[f"two-ranks/rank-{rank}"][-3:] for rank in (0, 1))
    assert figures(report("two-ranks"))[-3:] == tuple(map(sum, zip(*ranks, strict=True)))
    assert "17.4% overlapped" in " ".join(record.warptape("report", traces / "two-ranks").stdout.split())


def covered_ns(rows):
    total_ns = reached_ns = 0
    for start_ns, duration_ns in sorted((row["start_ns"], row["duration_ns"]) for row in rows):
        total_ns += max(start_ns + duration_ns - max(start_ns, reached_ns), 0)
        reached_ns = max(reached_ns, start_ns + duration_ns)
    return total_ns


def test_the_old_schema_gives_kinetos_own_figures(record, traces, report, tmp_path):
    assert record.warptape("import", traces / "torch/resnet50-v100.json.gz", "-o", "run").returncode == 0
    result, (stream,) = report(tmp_path / "run"), tape.read(tmp_path / "run")
    top, (steps,) = result["kernels"][0], result["steps"]
    assert len(result["kernels"]) == 67
    assert "dgrad_engine" in top["name"] and (top["calls"], top["total_ns"]) == (162, 80_756_000)
    # Kineto gives the data loader the time in which neither the GPU worked nor a runtime call ran.
    busy = [row for kind in ("kernel", "copy", "memset", "call") for row in stream.rows(kind)]
    loading = [row for row in stream.rows("range") if "DataLoader" in str(row["scope"])]
    loading_ns = covered_ns(busy + loading) - covered_ns(busy)
    assert (round(steps["mean_ns"] / 1000), round(loading_ns / steps["count"] / 1000)) == (177_592, 59_262)
    assert (result["lines"][0]["file"], result["lines"][0]["line"]) == ("resnet50_profiler_api.py", 46)
    assert {row["kind"]: row["allocations"] for row in result["memory"]} == {"device": 4110, "pageable": 2310}


def test_a_folder_of_ranks_is_one_run(report):
    result = report("two-ranks")
    assert len(result["runs"]) == 1
    assert sorted((row["rank"], row["kernels"]) for row in result["processes"]) == [(0, 1154), (1, 1104)]
    assert figures(report("two-ranks", "--rank", "1")) == ANSWERS["two-ranks/rank-1"]


def test_an_amd_gpu_gets_none_of_nvidias_limits(report):
    result = report("torch/mi250.json.gz")
    (device,) = result["devices"]
    assert (device["name"], device["sm_count"]) == ("AMD Radeon Graphics", 104) and "arch" not in device
    shapes = [shape for kernel in result["kernels"] for shape in kernel["shapes"]]
    assert any("grid" in shape for shape in shapes) and not any("theoretical_occupancy" in shape for shape in shapes)
    assert result["totals"]["launches"] == 14
