"""The examples of the recording API and the C++ guards, built as a user would, and the reports of what they record."""

import json
import math
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
WT_ERROR_USAGE, WT_ERROR_STATE = 5, 7


@pytest.fixture(scope="module")
def compiled(build, tmp_path_factory):
    """`compiled(source)` is its program, made by the build's own kind of compiler and with its sanitizers."""
    cache = (build / "CMakeCache.txt").read_text()
    sanitizers = re.search(r"^WARPTAPE_SANITIZE:STRING=(.*)$", cache, re.M)[1]
    c = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)$", cache, re.M)[1]
    compilers = {".c": [c, "-std=c99"], ".cpp": ["clang++" if "clang" in c else "c++", "-std=c++11"]}
    folder = tmp_path_factory.mktemp("examples")

    def program(source):
        path = folder / source.replace("/", "-").replace(".", "-")
        if not path.exists():
            flags = [*STRICT, "-pthread", f"-I{ROOT}/include", *([f"-fsanitize={sanitizers}"] if sanitizers else [])]
            libraries = [f"-L{build}", f"-Wl,-rpath,{build}", "-lwarptape", "-ldl"]
            subprocess.run([*compilers[Path(source).suffix], *flags, ROOT / source, *libraries, "-o", path], check=True)
        return path

    return program


def run_alone(record, program, *more, **how):
    path = record.folder / "run"
    run = record.spawn(program, path, *more, path=path, **how).finish()
    assert run.returncode == 0, run.stderr
    return run


def by_path(report):
    return {"/".join(scope["path"]): scope for scope in report["scopes"]}


def test_the_c_example_traces_five_of_its_steps(record, compiled):
    run = run_alone(record, compiled("examples/scopes.c"))
    report = run.report()
    assert report["complete"] and not report["notes"] and "exit_status" not in report["runs"][0]
    assert report["totals"]["kernels"] == by_path(report)["step/compute"]["kernels"] == 15
    assert by_path(report)["step"]["calls"] == 20
    assert {period["reason"] for period in report["untraced"]} == {"api"}
    (steps,) = report["steps"]
    # The window opens and closes just after a mark, so its first step is not traced throughout.
    assert (steps["name"], steps["count"], steps["traced_count"], steps["kernels"]) == ("step", 19, 4, 12)
    (counter,) = report["counters"]
    assert counter["count"] == 20 and counter["min"] < counter["last"] == pytest.approx(math.pi)
    assert [mark["name"] for mark in report["marks"]] == ["ready"]
    page = record.warptape("report", *run.printed("recorded")).stdout
    assert "outside the program's trace windows" in page and "What is missing" not in page
    last = " ".join(record.warptape("last", run.path).stdout.split())
    assert "closed its recording after" in last and "gone down" not in last


@pytest.mark.standin
def test_the_c_example_has_a_useful_report_without_a_gpu(record, compiled):
    run = run_alone(record, compiled("examples/scopes.c"), standins=())
    if run.stream.rows("device"):
        pytest.skip("this machine has a GPU")
    assert "GPU work will not be traced" in run.stdout
    report = run.report()
    assert "no_gpu" in [note["topic"] for note in report["notes"]]
    assert report["steps"][0]["count"] == 19 and "kernels" not in report["steps"][0]
    page = record.warptape("report", run.path).stdout
    assert {"Steps", "Scopes", "Counters", "Telemetry"} <= {line.split(" ")[0] for line in page.splitlines()}


@pytest.mark.parametrize("mode", ["record", "watch"])
def test_the_c_example_has_its_steps_under_a_launcher(record, compiled, mode):
    run = record(compiled("examples/scopes.c"), mode=mode)
    assert run.returncode == 0, run.stderr
    report = run.report()
    (steps,) = report["steps"]
    assert (steps["name"], steps["count"]) == ("step", 19)
    assert steps["kernels"] == 3 * steps["traced_count"]
    assert report["totals"]["launches"] == 60
    assert [mark["name"] for mark in report["marks"]] == ["ready"]


def test_the_cpp_example_serves_spans_on_other_threads(record, compiled):
    scopes = by_path(run_alone(record, compiled("examples/scopes.cpp")).report())
    calls = {"warm up": 1, "serve": 1, "serve/request": 8, "serve/request/grow": 4, "serve/request/shrink": 4}
    assert {path: scope["calls"] for path, scope in scopes.items()} == calls


@pytest.mark.gpu
def test_the_cpp_example_launches_kernels_when_nvcc_builds_it(record, build, without_sanitizers):
    if not (nvcc := shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")):
        pytest.skip("needs nvcc")
    program = record.folder / "scopes"
    flags = ["-x", "cu", "-arch=native", f"-I{ROOT}/include", f"-L{build}", f"-Xlinker=-rpath,{build}", "-lwarptape"]
    subprocess.run([nvcc, ROOT / "examples/scopes.cpp", *flags, "-o", program], check=True)
    scopes = by_path(run_alone(record, program).report())
    assert [scopes[path]["kernels"] for path in ("warm up", "serve", "serve/request/grow")] == [1, 8, 4]


def test_the_guards_follow_control_flow_and_throw_errors(record, compiled):
    again = record.folder / "again"
    run = run_alone(record, compiled("tests/programs/guards.cpp"), again)
    caught = [line.split(" ", 1) for line in run.printed("caught")]
    assert [int(code) for code, _ in caught] == [WT_ERROR_USAGE, WT_ERROR_STATE, WT_ERROR_STATE]
    assert "much" in caught[0][1]

    report = run.report()
    once = ["loop/then", "outer", "outer/inner", "outer/inner/return", "throw", "caught", "replaced", "moved"]
    calls = Counter({path: scope["calls"] for path, scope in by_path(report).items()})
    assert calls == Counter([*once, *["loop"] * 4])
    assert {mark["name"]: mark["count"] for mark in report["marks"]} == {"else": 1}
    assert sorted(row["tag"] for row in run.rows("range") if row["tag"]) == ["0", "1", "2", "3", "tag"]
    assert all(row["duration_ns"] is not None for row in run.rows("range"))

    twice = json.loads(record.warptape("report", "--json", again).stdout)
    assert twice["complete"] and len(twice["runs"]) == 2
