"""Each planted fault leads the findings of a real recording, and the healthy scenes have none."""

import os
import shutil
from pathlib import Path

import pytest
from findings_checks import SCENES, check_scene
from gpu_checks import TIMEOUT_S, Expectations, built, script
from origin_checks import line_of

pytestmark = pytest.mark.alone


def run_scene(record, scene):
    if not scene.startswith("torch-"):
        return record(built(record.build, "tests/gpu/faults"), scene)
    command = [*script("torch_faults", needs="triton"), scene.removeprefix("torch-")]
    return record(*command, options=["--torch"], env={"TRITON_CACHE_DIR": record.folder / "triton"}, timeout=TIMEOUT_S)


def is_chance(finding):
    """Another program can hold up the host in any step, and the GPU's clock is not the scene's doing."""
    return finding["rule"] == "throttling" or (finding["rule"] == "outlier_step" and not finding["kernel"])


@pytest.mark.parametrize("scene", SCENES)
def test_a_scene_has_its_findings(record, package, scene):
    """To renew tests/recorded, name that folder in WARPTAPE_TEST_KEEP."""
    run = run_scene(record, scene)
    if (folder := os.environ.get("WARPTAPE_TEST_KEEP")) and run.path.exists():
        shutil.rmtree(kept := Path(folder, f"findings-{scene}"), ignore_errors=True)
        shutil.copytree(run.path, kept)
    page = record.warptape("report", "--top", 4, run.path)
    with Expectations(run, evidence=page.stdout + page.stderr):
        report = run.report()
        findings = [finding for finding in report["findings"] if finding["rule"] == scene or not is_chance(finding)]
        check_scene(scene, report, findings)
        if scene == "torch-needless_sync":
            assert findings[0]["line"] == line_of(script("torch_faults", needs="torch")[1], "needless_sync")
