"""Each fuzz target, on its seeds and a fixed series of mutations. `make fuzz` is the long run."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S

TARGETS = re.findall(r'^    \{"(\w+)", fuzz_', (Path(__file__).parent / "fuzz/targets.c").read_text(), re.MULTILINE)

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("without_thread_sanitizer")]


def fuzz(build, folder, *arguments):
    command = [build / "tests/fuzz/fuzz", *arguments]
    return subprocess.run(
        command, env={"TMPDIR": folder}, capture_output=True, text=True, errors="replace", timeout=PATIENCE_S
    )


def test_no_target_is_left_out(build, tmp_path):
    assert fuzz(build, tmp_path).stdout.split() == TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_does_no_harm(build, tmp_path, target):
    result = fuzz(build, tmp_path, f"--target={target}")
    assert result.returncode == 0, f"the input is {tmp_path}/fuzz-{target}\n{result.stderr[-8000:]}"
    assert " mutations" in result.stdout
