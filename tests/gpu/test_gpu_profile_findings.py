"""Each planted fault is found at its line, and nothing is said against a healthy kernel or cuBLAS's product."""

import pytest
from gpu_checks import TIMEOUT_S, Expectations, built, script
from profile_checks import FAULTS, SLOW_KERNELS, check_fixed, check_planted, check_torch, marked_line

pytestmark = pytest.mark.alone


def profile(record, *command, options=(), **how):
    run = record(*command, mode="profile", options=options, timeout=TIMEOUT_S, **how)
    return run, Expectations(run, evidence=record.warptape("report", "--all", run.path).stdout)


@pytest.mark.parametrize("options", [[], ["--rerun", "--cache", "cold"]], ids=["once", "rerun"])
def test_each_fault_is_found_at_its_line(record, options):
    run, expectations = profile(record, built(record.build, "tests/gpu/slow_kernels"), options=options)
    with expectations:
        report = run.report()
        check_planted(report)
        assert report["totals"]["kernels"] == len(FAULTS) + 1
        for rule in FAULTS.values():
            assert f"{SLOW_KERNELS.name}:{marked_line(SLOW_KERNELS, rule)}" in run.stderr


def test_faults_are_found_without_line_information(record):
    run, expectations = profile(record, built(record.build, "tests/gpu/slow_kernels_no_lines"))
    with expectations:
        check_planted(run.report(), lines=False)
        assert "-lineinfo" in run.stderr


def test_a_mended_kernel_has_no_finding(record):
    run, expectations = profile(record, built(record.build, "tests/gpu/slow_kernels"), "fixed", "strided", "columns")
    with expectations:
        check_fixed(run.report())


def test_cublas_is_left_alone_and_triton_is_blamed_in_python(record):
    command = script("torch_slow", needs="triton")
    run, expectations = profile(record, *command, env={"TRITON_CACHE_DIR": record.folder / "triton"})
    with expectations:
        check_torch(run.report())
