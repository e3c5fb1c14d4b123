"""What the report says of profiles that an H200 made of the planted kernels. They hold no cubin of a library's."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from profile_checks import (
    FAULTS,
    SLOW_KERNELS,
    accusations,
    check_fixed,
    check_planted,
    check_torch,
    kernels_of,
    marked_line,
)
from profiled import find_nvdisasm

RECORDED = Path(__file__).parent / "recorded"
PLANTED = RECORDED / "profile-planted"


@pytest.fixture
def report(build, without_thread_sanitizer):
    def run(*arguments, status=0, **variables):
        command = [build / "warptape", "report", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=100, env=os.environ | variables)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_each_fault_is_found_without_nvdisasm(report):
    result = report(PLANTED, "--json", NVDISASM="/missing")
    check_planted(result)
    for kernel in result["profile"]["kernels"]:
        assert sum(line["samples"] for line in kernel["lines"]) == sum(kernel["stalls"].values())
        assert kernel["counts"]["executions"] == kernel["counters"]["instructions"]
        assert {Path(line["file"]).name for line in kernel["lines"]} == {SLOW_KERNELS.name}
    assert (result["profile"]["cache"], result["profile"]["clocks"]) == ("warm", "untouched")


def test_mended_kernels_and_cublas_are_left_alone_and_triton_is_not(report):
    check_fixed(report(RECORDED / "profile-fixed", "--json"))
    check_torch(report(RECORDED / "profile-torch", "--json"))


def test_without_line_information_a_fault_is_found_and_the_remedy_given(report):
    result = report(RECORDED / "profile-no_lines", "--json")
    assert accusations(result) == {"strided": [("uncoalesced_access", None, None)]}
    assert "compile it with -lineinfo" in result["findings"][0]["evidence"][-1]


@pytest.mark.parametrize("columns", [50, 100])
def test_the_page_has_bottlenecks_counters_and_a_roofline(report, columns):
    page = report(PLANTED, COLUMNS=str(columns))
    assert max(map(len, page.split("\n"))) <= columns
    words = " ".join(page.split())
    assert f"barrier waits at slow_kernels.cu:{marked_line(SLOW_KERNELS, 'barrier_waits')}." in words
    assert re.search(r"healthy \d+ µs, [\d.]+% Bound by DRAM bandwidth, at \d+% of peak\.", words)
    assert words.count(" remedy ") == len(FAULTS)
    assert "Kernel counters" in words and "ridge" in words


def test_one_kernel_is_shown_by_instruction(report):
    page = report(PLANTED, "--kernel", "lopsided", NVDISASM="/missing")
    assert re.search(r"9\d\.\d%  █+ +barrier +[\d,]+ +[0-9a-f]{4} ", page) and "No SASS" in page
    assert "as stored on the tape" in page and "__syncthreads();" in page
    page = report(RECORDED / "profile-fixed", "--kernel", "strided", NVDISASM="/missing")
    assert "not on this machine; profile --source" in " ".join(page.split())
    assert "no kernel matches 'absent'" in report(PLANTED, "--kernel", "absent", status=1)
    assert "needs a profile" in report(RECORDED / "findings-healthy", "--kernel", "*", status=1)
    assert "not both" in report(PLANTED, "--kernel", "a", "--name", "b", status=2)


def test_sass_is_beside_its_line(report):
    kernel = kernels_of(report(PLANTED, "--kernel", "lopsided", "--json", NVDISASM=find_nvdisasm()))["lopsided"]
    (barrier,) = (row for row in kernel["instructions"] if row["sass"].startswith("BAR"))
    assert barrier["line"] == marked_line(SLOW_KERNELS, "barrier_waits")
    assert sum(row["samples"] for row in kernel["instructions"]) == sum(kernel["stalls"].values())
