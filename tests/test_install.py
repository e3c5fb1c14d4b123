"""What an installation gives: that of `make install`, moved afterwards, or under `make test-install` those of pip."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import installations
import pytest
from installations import ROOT, run

import tape

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("package")]

OUTSIDE = ROOT / "tests/outside"
WITH_PIP = bool(os.environ.get("WARPTAPE_TEST_PIP"))
WAYS = ["checkout", "wheel" if installations.given_wheel() else "sdist"] if WITH_PIP else ["prefix"]
# Each of the outside project's programs, and what it asks pkg-config for.
PROGRAMS = {"record.c": "warptape", "guard.cpp": "warptape", "read.c": "warptape-read", "ported.cpp": "warptape-gpufl"}


@pytest.fixture(scope="session", params=[pytest.param(way, marks=pytest.mark.xdist_group(way)) for way in WAYS])
def installed(request, package, build, tmp_path_factory):
    return getattr(installations, request.param)(tmp_path_factory.mktemp(request.param), build)


@pytest.fixture
def record(record, installed):
    record.program = installed.command
    return record


def finish(record, *command, **how):
    done = record.spawn(*command, **how).finish()
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def folder_for(installed, option):
    return run(installed.python, "-m", "warptape", option, **installed.env).strip()


def test_the_command_records_and_watches(record, play, installed):
    job = play("launch empty launch other sync")
    assert record(*job).report()["totals"]["kernels"] == 2
    assert sum(kernel["calls"] for kernel in record.watch(*job).report()["watch"]["kernels"]) == 2
    for variable in ("CUDA_INJECTION64_PATH", "LD_PRELOAD"):
        assert record.watch("printenv", variable).stdout.startswith(f"{installed.libraries}/")


def test_pytest_finds_the_plugin_and_leaves_the_package_unloaded(record, installed, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_unloaded(): assert 'warptape' not in sys.modules\n"
        "def test_gpu(warptape_gpu): assert warptape_gpu.arch == 'sm_90'\n"
    )
    flags = [] if WITH_PIP else ["-p", "pytest_warptape"]
    assert (
        "2 passed" in finish(record, sys.executable, "-m", "pytest", *flags, env={"PYTHONPATH": installed.site}).stdout
    )


def test_the_command_is_native_and_leaves_the_job_alone(record, installed, tmp_path):
    assert installed.command.read_bytes().startswith(b"\x7fELF")
    record.program = tmp_path / "link"
    record.program.symlink_to(installed.command)
    assert record("sh", "-c", "exit 7").returncode == 7
    assert record("sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    masks = ("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    bare = finish(record, *masks).stdout
    assert record(*masks).stdout == bare
    module = (installed.python, "-m", "warptape", "record", "-o", "module", "--")
    assert finish(record, *module, *masks, env=installed.env).stdout == bare


def test_a_copy_of_the_command_says_what_it_lacks(record, installed, tmp_path):
    (tmp_path / "bin").mkdir()
    record.program = shutil.copy(installed.command, tmp_path / "bin")
    done = record.warptape("record", "true")
    assert done.returncode == 1
    assert re.search("link to this command|install it beside warptape", done.stderr)


def test_the_path_to_the_command_is_no_pattern(installed, tmp_path):
    root = tmp_path / "a [b] *"
    (root / "bin").mkdir(parents=True)
    (root / "lib").symlink_to(installed.command.parent.parent / "lib")
    assert run(shutil.copy(installed.command, root / "bin"), "--version").startswith("warptape ")


def test_each_python_records_and_reads(record, installed, each_python, tmp_path):
    script = """if True:
        import warptape, driver
        with warptape.record("run") as recording, warptape.scope("outside"):
            driver.launch(times=3)
        print("package", warptape.__file__)
        print("scopes", *(row["scope"] for row in recording.tape["kernel"]))
        print("libraries", *{line.split()[-1] for line in open("/proc/self/maps") if "libwarptape" in line})
    """
    env = {"PYTHONPATH": f"{installed.site}:{ROOT}/tests/programs"}
    done = finish(record, each_python, "-S", "-c", script, env=env)
    assert done.printed("package") == [f"{installed.site}/warptape/__init__.py"]
    assert done.printed("scopes") == ["outside outside outside"]
    assert {os.path.dirname(path) for path in done.printed("libraries")[0].split()} == {str(installed.libraries)}


def test_origins_are_recorded_in_a_python_that_lacks_the_package(record, tmp_path):
    (tmp_path / "job.py").write_text("import driver\ndriver.launch()\ndriver.sync()\n")
    done = record(sys.executable, "job.py", options=["--python"], env={"PYTHONPATH": ROOT / "tests/programs"})
    assert done.returncode == 0, done.stderr
    (kernel,) = done.rows("kernel")
    assert "job.py" in str(kernel["origin"])


def test_the_package_has_all_its_files_and_one_version(installed):
    sources = ROOT / "python/warptape"
    names = [path.relative_to(sources) for path in sources.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert [name for name in names if not (installed.site / "warptape" / name).is_file()] == []
    version = run(installed.python, "-c", "import warptape; print(warptape.__version__)", **installed.env)
    assert run(installed.command, "--version") == f"warptape {version}"
    assert run("pkg-config", "--modversion", installed.libraries / "pkgconfig/warptape.pc") == version


@pytest.mark.skipif(WITH_PIP, reason="pip installs no completions")
def test_completions_are_where_the_shells_look(installed):
    places = {
        "bash": "bash-completion/completions/warptape",
        "zsh": "zsh/site-functions/_warptape",
        "fish": "fish/vendor_completions.d/warptape.fish",
    }
    for shell, place in places.items():
        script = installed.command.parent.parent / "share" / place
        assert script.read_text() == run(installed.command, "completions", shell)


def test_libraries_search_only_beside_themselves_and_export_only_their_own(installed):
    files = {*installed.libraries.glob("*.so"), *installed.site.glob("warptape/*.so")}
    assert {path.name for path in installed.libraries.glob("*.so")} == {
        f"libwarptape{suffix}.so" for suffix in ("", "-watch", "-read", "-gpufl")
    }
    for path in files:
        for folders in re.findall(r"Library r\w*path: \[(.*)\]", run("readelf", "--dynamic", path)):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), path
        symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", path).split()
        assert [name for name in symbols if not re.match("wt_|PyInit_|InitializeInjection|dlsym$", name)] == [], path


def check_outside_programs(record, folder, tmp_path):
    for program in ("record", "guard"):
        finish(record, folder / program, program)
        (stream,) = tape.read(tmp_path / program)
        assert [row["scope"] for row in stream.rows("range")] == [("outside",)]
    report = json.loads(finish(record, folder / "read", "record").stdout)
    assert report == json.loads(record.warptape("report", "--json", "record").stdout)
    finish(record, folder / "ported", tmp_path / "logs-of-gpufl/run")
    assert any('"outside"' in log.read_text() for log in (tmp_path / "logs-of-gpufl").glob("*.log"))


def test_an_outside_project_builds_with_cmake(record, installed, tmp_path):
    where = f"-Dwarptape_DIR={folder_for(installed, '--cmake-dir')}"
    if not WITH_PIP:
        where = f"-DCMAKE_PREFIX_PATH={installed.command.parent.parent}"
    run("cmake", "-S", OUTSIDE, "-B", tmp_path / "out", where)
    run("cmake", "--build", tmp_path / "out")
    check_outside_programs(record, tmp_path / "out", tmp_path)


def test_an_outside_project_builds_with_pkg_config(record, installed, tmp_path):
    def ask(*question):
        return shlex.split(run("pkg-config", *question, PKG_CONFIG_PATH=where))

    where, out = folder_for(installed, "--pkgconfig-dir"), tmp_path / "out"
    out.mkdir()
    for source, name in PROGRAMS.items():
        program, _, language = source.partition(".")
        flags = [*ask("--cflags", "--libs", name), "-Wl,-rpath," + ask("--variable=libdir", name)[0]]
        run("cc" if language == "c" else "c++", "-o", out / program, OUTSIDE / source, *flags)
    check_outside_programs(record, out, tmp_path)


@pytest.mark.parametrize("example", ["scopes.c", "read_tape.c", "listen.c", "scopes.cpp", "gpufl_program.cpp"])
def test_an_example_builds_as_its_comment_says_and_finds_its_libraries(installed, tmp_path, example):
    text = Path(shutil.copy(ROOT / "examples" / example, tmp_path)).read_text()
    commands = re.findall(r"^(?: \*|//) {3,}((?:libraries=|cc |c\+\+ |nvcc ).*)", text, re.MULTILINE)
    script = "\n".join(commands).replace("nvcc -x cu", "c++ -pthread")
    run("sh", "-ec", script, cwd=tmp_path, PKG_CONFIG_PATH=folder_for(installed, "--pkgconfig-dir"))
    (product,) = (path for path in tmp_path.iterdir() if path.name != example)
    loaded = run("ldd", product)
    assert f"=> {installed.libraries}/" in loaded and "not found" not in loaded


@pytest.mark.parametrize(
    ("wanted", "refusal"), [("99", 'requested version "99"'), ("COMPONENTS read web", "no component 'web'")]
)
def test_find_package_refuses_what_it_lacks(installed, tmp_path, wanted, refusal):
    lines = ["cmake_minimum_required(VERSION 3.18)", "project(p NONE)", f"find_package(warptape {wanted} REQUIRED)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    where = f"-Dwarptape_DIR={installed.libraries}/cmake/warptape"
    assert refusal in " ".join(run("cmake", "-S", tmp_path, "-B", tmp_path / "out", where, succeeds=False).split())


def test_missing_libraries_are_named_with_their_packages(tmp_path):
    hiding = (f"-DCMAKE_IGNORE_PATH={installations.SYSTEM_FOLDERS}", "-DCMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH=OFF")
    output = run("cmake", "-S", ROOT, "-B", tmp_path, *hiding, succeeds=False)
    assert re.findall(r"install (\S+) \(Debian", output) == [
        "libzstd-dev",
        "zlib1g-dev",
        "libyajl-dev",
        "libevent-dev",
        "libcurl4-openssl-dev",
    ]
