"""warptape.testing: the pytest plugin, GPU detection and CMake's targets."""

import importlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

MARKED = """
    import sys
    import pytest

    def test_unrelated(request):
        assert "pytest_warptape" in sys.modules and "warptape" not in sys.modules

    @pytest.mark.warptape_gpu
    def test_any(): pass

    @pytest.mark.warptape_gpu(2, at_least="sm_100")
    def test_many(): pass

    def test_run(warptape_run, warptape_gpu):
        runs = [warptape_run(PLAY, "launch", "empty", "sync") for _ in range(2)]
        assert runs[1].cached.hit and runs[1].cached.directory.parent.name == "kept"
        runs[1].kernels.one("other")
"""
PROJECT = """
    cmake_minimum_required(VERSION 3.20)
    project(p C)
    add_executable(program main.c)
    add_library(objects OBJECT main.c other.c)
    target_compile_options(program PRIVATE --cuda-gpu-arch=sm_100 --cuda-gpu-arch=sm_86)
    target_compile_options(objects PRIVATE -arch=sm_90a)
    add_library(vague main.c)
    add_library(whole $<TARGET_OBJECTS:objects>)
    target_compile_options(vague PRIVATE -arch=native)
"""


@pytest.fixture
def run_pytest(package, play, record, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nwarptape_cache_dir = kept\nfilterwarnings = error\n")
    (tmp_path / "test_it.py").write_text(f"PLAY = {play('')[0]!r}\n{textwrap.dedent(MARKED)}")

    def run(*flags, **variables):
        env = record.environment({"PYTHONPATH": package, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1} | variables)
        command = [sys.executable, "-m", "pytest", "-p", "pytest_warptape", "--strict-markers", "-rs", *flags]
        command.append(f"--basetemp={tmp_path}/temporary")
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


@pytest.mark.standin
def test_with_a_gpu(run_pytest):
    page = run_pytest()
    assert "1 failed, 2 passed, 1 skipped" in page
    assert "test_it.py:12: needs 2 GPUs of sm_100 or later, and this machine has " in page
    assert "nearest miss: it is 'empty', not 'other'" in page
    assert "_events.py" not in page


@pytest.mark.standin
@pytest.mark.parametrize(("flags", "outcome"), [([], "3 skipped"), (["--warptape-require-gpu"], "3 errors")])
def test_without_a_gpu(run_pytest, flags, outcome):
    page = run_pytest(*flags, STANDIN_DEVICES=0)
    assert f"1 passed, {outcome}" in page
    assert "needs 1 GPU: " in page and "`nvidia-smi -L` must list it" in page


def test_every_name_of_the_plugin_is_its_own(warptape):
    plugin = importlib.import_module("pytest_warptape")
    fixtures = [name for name, value in vars(plugin).items() if "fixture" in type(value).__name__.lower()]
    assert all(name.startswith("warptape_") for name in fixtures) and len(fixtures) == 4


def test_gpus_are_found_without_pytest_and_without_starting_cuda(testing, python, surroundings):
    source = """
        import runpy, sys
        from warptape.testing import machine
        gpu = machine().gpus[0]
        assert (gpu.attribute(75), gpu.attribute(76)) == divmod(gpu.capability, 10)
        assert "pytest" not in sys.modules and "libcuda" not in open("/proc/self/maps").read()
        runpy.run_module("warptape.testing", run_name="__main__")
    """
    found = testing.machine()
    assert python(source, "--numbers").stdout == f"{found.gpus[0].capability}\n"
    assert found.lacks(at_least="7.5") is None and found.driver and found.cupti
    with pytest.raises(ValueError, match="'hopper' is not an architecture"):
        found.lacks(at_least="hopper")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-arch=sm_90", "sm_90 compute_90"),
        ("-arch compute_80", "compute_80"),
        ("--gpu-architecture=compute_80 --gpu-code=sm_80,sm_86", "sm_80 sm_86"),
        ("--generate-code=arch=compute_90a,code=[compute_90a,sm_90a]", "compute_90a sm_90a"),
        ("-gencode code=sm_86,arch=compute_75 -gencode=arch=compute_100f,code=lto_100f", "sm_86 sm_100f"),
        ("--cuda-gpu-arch=sm_75 --offload-arch=sm_80 -DARCH=sm_60 -march=native", "sm_75 sm_80"),
        ("--options-file flags.rsp", "sm_120"),
    ],
)
def test_architectures_of_a_command(warptape, tmp_path, flags, expected):
    (tmp_path / "flags.rsp").write_text('-I"a b" -gencode arch=compute_120,code=sm_120')
    compiled_for = importlib.import_module("warptape.testing._compile_flags").compiled_for
    assert compiled_for(shlex.split(flags), tmp_path) == expected.split()


def test_a_build_that_was_not_described_is_asked(testing, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(textwrap.dedent(PROJECT))
    for name in ("main.c", "other.c"):
        (tmp_path / name).touch()
    with pytest.raises(FileNotFoundError, match="not a CMake build directory"):
        testing.CMakeBuild(tmp_path)
    subprocess.run(["cmake", "-B", "a build"], cwd=tmp_path, check=True, capture_output=True)
    build = testing.CMakeBuild(tmp_path / "a build")
    program = build["program"]
    assert (build.targets, build.variables["CMAKE_PROJECT_NAME"]) == (["objects", "program", "vague", "whole"], "p")
    assert (program.type, program.sources) == ("executable", [tmp_path / "main.c"])
    assert program.compiler.path.exists() and program.compiler.version > (4,)
    assert (program.architectures, build["objects"].architectures) == (["sm_86", "sm_100"], ["sm_90a"])
    with pytest.raises(FileNotFoundError, match="--target program"):
        os.fspath(program)
    (build.directory / "program").touch()
    assert Path(program) == build.directory / "program"
    for mistake, message in (
        (lambda: build["progam"], "did you mean 'program'"),
        (lambda: build["vague"].architectures, "libvague.a has not been built"),
        (lambda: build["whole"].architectures, "libwhole.a has not been built"),
        (build.compiler, "no compiler for CUDA"),
        (lambda: testing.CMakeBuild(build.directory, "Debug"), "--warptape-config"),
    ):
        with pytest.raises((LookupError, ValueError, FileNotFoundError), match=message):
            mistake()
    shutil.copy(program.compiler.path, build.directory / "libvague.a")
    assert build["vague"].architectures == []
    commands = [
        {"directory": str(tmp_path), "file": "main.c", "command": f"nvcc -arch={arch} -o CMakeFiles/{name}.dir/main.o"}
        for name, arch in (("objects", "sm_75"), ("program", "sm_80"))
    ]
    (build.directory / "compile_commands.json").write_text(json.dumps(commands))
    assert testing.CMakeBuild(build.directory)["program"].architectures == ["sm_80"]
