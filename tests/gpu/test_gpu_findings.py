"""Each planted fault leads the findings of a real recording, and the healthy scenes have none."""

import os
import shutil
from pathlib import Path

import pytest
from gpu_checks import TIMEOUT_S, Expectations, built, script
from origin_checks import line_of

pytestmark = pytest.mark.alone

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


def examine(run, name):
    """Gives expectations that show the page if they fail, and the findings. Keeps the tape if asked to."""
    if (folder := os.environ.get("WARPTAPE_TEST_KEEP")) and run.path.exists():
        shutil.copytree(run.path, Path(folder, f"findings-{name}"), dirs_exist_ok=True)
    page = run.recorder.warptape("report", "--top", 4, run.path)
    expect = Expectations(run, evidence=page.stdout + page.stderr)
    # Another program on the machine can make any step an outlier, and the GPU's clock is not the scene's doing.
    chance = {"outlier_step", "throttling"} - {name}
    return expect, [finding for finding in run.report()["findings"] if finding["rule"] not in chance]


def cuda_scene(record, scene):
    return examine(record(built(record.build, "tests/gpu/faults"), scene), scene)


def torch_scene(record, scene):
    command = script("torch_faults", needs="triton")
    fresh = {"TRITON_CACHE_DIR": record.folder / "triton"}
    return examine(record(*command, scene, options=["--torch"], env=fresh, timeout=TIMEOUT_S), f"torch-{scene}")


def rules(findings):
    return [finding["rule"] for finding in findings]


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_fault_is_the_first_finding(record, rule):
    expect, findings = cuda_scene(record, rule)
    key, place = PLANTED[rule]
    with expect:
        expect.equal("the first finding", rules(findings[:1]), [rule])
        expect.equal(f"its {key}", [finding.get(key, "").partition("(")[0] for finding in findings[:1]], [place])


def test_a_leak_is_found_with_its_bytes(record):
    expect, findings = cuda_scene(record, "memory_leak")
    with expect:
        leaked = sum(finding["bytes"] for finding in findings if finding["rule"] == "memory_leak")
        expect.within("leaked bytes", leaked, 36 * (4 << 20), 40 * (4 << 20))


@pytest.mark.parametrize("scene", ["healthy", "healthy_graph", "healthy_copies"])
def test_a_healthy_scene_has_no_findings(record, scene):
    expect, findings = cuda_scene(record, scene)
    with expect:
        expect.equal("findings", rules(findings), [])


@pytest.mark.parametrize("rule", ["input_starvation", "launch_bound", "needless_sync", "memory_leak"])
def test_a_fault_in_pytorch_is_the_first_finding(record, package, rule):
    expect, findings = torch_scene(record, rule)
    with expect:
        expect.equal("the first finding", rules(findings[:1]), [rule])
        if rule == "input_starvation":
            expect.equal(
                "in the loader", ["DataLoader" in finding.get("scope", "") for finding in findings[:1]], [True]
            )
        if rule == "needless_sync":
            line = line_of(script("torch_faults", needs="torch")[1], rule)
            expect.equal("its line", [finding.get("line") for finding in findings[:1]], [line])


@pytest.mark.parametrize("scene", ["healthy", "autotuning"])
def test_healthy_pytorch_has_no_findings(record, package, scene):
    expect, findings = torch_scene(record, scene)
    with expect:
        tuned = [process.get("warm_up", {}).get("autotuned_kernels", 0) for process in expect.run.report()["processes"]]
        expect.equal("findings", rules(findings), [])
        expect.equal("autotuned kernels", sum(tuned), int(scene == "autotuning"))
