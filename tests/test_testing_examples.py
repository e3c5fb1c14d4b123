"""The worked examples of warptape.testing, built and run as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/testing"


@pytest.mark.alone
def test_the_examples_pass(package, build, record, tmp_path, pytestconfig):
    nvcc = re.search(r"^WARPTAPE_NVCC:FILEPATH=(/.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    if not nvcc:
        pytest.skip("needs nvcc")
    # Kept in the build, so that only what changed is compiled again.
    folder = build / "examples/testing"
    for arguments in (["-S", EXAMPLES, "-B", folder, f"-DCMAKE_CUDA_COMPILER={nvcc[1]}"], ["--build", folder]):
        done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    on_gpu = pytestconfig.getoption("--gpu")
    variables = {"PYTHONPATH": package, "XDG_CACHE_HOME": tmp_path, "PYTHONDONTWRITEBYTECODE": 1}
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    # The stand-ins cannot run the CUDA runtime.
    env = record.environment(variables | {"STANDIN_DEVICES": 0})
    flags = [f"--warptape-build={folder}", f"--basetemp={tmp_path}/temporary", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *flags, *["--warptape-require-gpu"] * on_gpu]
    done = subprocess.run(command, cwd=EXAMPLES, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    skipped = re.findall(r"^SKIPPED .*", done.stdout, re.MULTILINE)
    assert on_gpu or (skipped and all("needs 1 GPU" in line for line in skipped)), done.stdout
