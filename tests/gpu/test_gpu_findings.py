"""Each planted fault leads the findings of a real recording, and the healthy scenes have none."""

import pytest
from gpu_checks import built

# The rule, and a part of its place.
PLANTED = {
    "input_starvation": ("scope", "step/load_batch"),
    "slow_host": ("scope", "step/bookkeeping"),
    "launch_bound": ("scope", "step"),
    "needless_sync": ("scope", "step"),
    "pageable_copies": ("scope", "step"),
    "tiny_copies": ("scope", "step"),
    "allocation_churn": ("scope", "step"),
    "small_grid": ("kernel", "work"),
    "low_occupancy": ("kernel", "hoard_shared"),
    "local_memory": ("kernel", "index_locally"),
    "outlier_step": ("scope", "step/checkpoint"),
}


def findings_of(record, scene):
    """Another program on the machine can make any step an outlier."""
    run = record(built(record.build, "tests/gpu/faults"), scene)
    assert run.returncode == 0, run.stderr
    return [
        finding for finding in run.report()["findings"] if finding["rule"] != "outlier_step" or scene == "outlier_step"
    ]


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_fault_is_the_first_finding(record, rule):
    findings = findings_of(record, rule)
    key, place = PLANTED[rule]
    assert [finding["rule"] for finding in findings[:1]] == [rule], findings
    assert place in findings[0][key]


def test_a_leak_is_found_with_its_bytes(record):
    (leak,) = [finding for finding in findings_of(record, "memory_leak") if finding["rule"] == "memory_leak"]
    assert 36 * (4 << 20) <= leak["bytes"] <= 40 * (4 << 20)


@pytest.mark.parametrize("scene", ["healthy", "healthy_graph", "healthy_copies"])
def test_a_healthy_scene_has_no_findings(record, scene):
    assert findings_of(record, scene) == []
