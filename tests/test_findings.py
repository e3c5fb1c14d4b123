"""The findings on real traces, and on tapes that an H200 made of planted faults."""

import json
import subprocess
from pathlib import Path

import pytest
from exports import shared
from findings_checks import SCENES, check_scene

RECORDED = Path(__file__).parent / "recorded"


@pytest.fixture
def report(build, without_thread_sanitizer):
    """Whatever the trace, the causes account for all idle time, and no more time is at stake than there was."""

    def run(path):
        command = [build / "warptape", "report", "--json", path]
        result = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=100).stdout)
        used = [device for device in result["devices"] if device["time"]]
        assert [sum(device["idle_causes"].values()) for device in used] == [
            device["time"]["idle_ns"] for device in used
        ]
        assert sum(finding.get("at_stake_ns", 0) for finding in result["findings"]) <= sum(
            d["time"]["span_ns"] for d in used
        )
        assert all(
            finding["evidence"] and (finding["kernel"] or finding.keys() & {"scope", "file"})
            for finding in result["findings"]
        )
        return result

    return run


@pytest.mark.parametrize("scene", SCENES)
def test_a_recorded_scene_has_its_findings(report, scene):
    result = report(RECORDED / f"findings-{scene}")
    check_scene(scene, result, result["findings"])


@pytest.mark.standin
def test_a_watched_jobs_window_shows_its_loader(record, play):
    script = (
        "launch empty sync print ready meanwhile 1 { push step push load_batch sleep 20 pop launch empty sync pop }"
    )
    job = record.start(*play(script), mode="watch")
    job.expect("ready")
    assert job.ctl("trace", "--launches", "8", "--wait").returncode == 0
    job.proceed()
    findings = job.finish().report()["findings"]
    assert [finding["scope"] for finding in findings if finding["rule"] == "input_starvation"] == ["step/load_batch"]


def test_resnet_is_starved_by_its_data_loader(report):
    starved, launches = report(shared("torch/resnet50-v100.json.gz"))["findings"]
    assert (starved["rule"], starved["estimate"]) == ("input_starvation", False)
    assert "starved" in starved["message"] and "data loader" in starved["message"]
    assert "DataLoader" in starved["scope"] and "num_workers" in starved["remedy"]
    assert starved["file"].endswith("resnet50_profiler_api.py")
    # Kineto's own mean for a step's loading. The first of the six precedes all GPU work, and some overlaps it.
    assert 0.9 <= starved["at_stake_ns"] / (5 * 59_262_000) <= 1
    assert launches["rule"] == "launch_bound"


def test_exposed_communication_is_what_compute_does_not_overlap(report):
    findings = report(shared("torch/nccl-a100.json.gz"))["findings"]
    assert [finding["rule"] for finding in findings] == ["launch_bound", "slow_host", "exposed_communication"]
    assert findings[2]["at_stake_ns"] == 46_876_493 - 7_317_025


def test_two_ranks_are_aligned_and_neither_straggles(report):
    result = report(shared("two-ranks"))
    assert [finding["rule"] for finding in result["findings"]] == ["exposed_communication", "slow_host"]
    second = result["processes"][1]
    assert abs(second["clock_offset_ns"]) < second["clock_error_ns"] < 1_000_000


@pytest.mark.parametrize("name", ["torch/mi250.json.gz", "torch/cpu-only.json.gz"])
def test_a_trace_in_which_nothing_recurs_has_no_findings(report, name):
    assert report(shared(name))["findings"] == []
