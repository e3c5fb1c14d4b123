"""Two profiled tapes with known figures, from unit/profiled_scenes.c."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def write_profiles(build, folder):
    if not (program := build / "tests/profiled_scenes").exists():
        pytest.skip("needs cmocka")
    subprocess.run([program, folder], check=True)
    return folder / "before", folder / "after"


def find_nvdisasm():
    wheel = [str(path) for folder in sys.path for path in Path(folder).glob("nvidia/*/bin/nvdisasm")]
    return shutil.which("nvdisasm") or next(iter(wheel), None) or pytest.skip("needs nvdisasm")
