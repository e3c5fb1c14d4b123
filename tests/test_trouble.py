"""Missing and misbehaving libraries: the job runs on, and both stderr and the tape say what is not recorded."""

import fcntl
import os

import pytest
from checks import kernels, only_note, pick, reported_losses
from harness import until

WORK = "push step launch empty pop sync print done"
INSUFFICIENT_PRIVILEGES, MULTIPLE_SUBSCRIBERS = 35, 39


def test_a_command_that_never_uses_cuda(record):
    run = record("sh", "-c", "exit 6", options=["-q"])
    only_note(run, "nothing_attached")
    assert (run.returncode, run.streams) == (6, [])
    assert "exit 6" in run.launcher.labels["command"]
    assert pick(run.launcher.rows("end"), "exit_status") == [6]


@pytest.mark.standin
def test_no_gpu(record, play):
    run = record(*play("try_init"), options=["-q"], env={"STANDIN_DEVICES": 0})
    assert (run.returncode, run.stdout) == (0, "init 100\n")
    only_note(run, "nothing_attached")


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"WARPTAPE_CUPTI": "/absent/libcupti.so"}, "/absent/libcupti.so"),
        ({"WARPTAPE_CUPTI": "libm.so.6"}, "libm.so.6"),
        pytest.param({"STANDIN_SUBSCRIBE_ERROR": INSUFFICIENT_PRIVILEGES}, "PRIVILEGES", marks=pytest.mark.standin),
        pytest.param({"STANDIN_ENABLE_ERROR": INSUFFICIENT_PRIVILEGES}, "PRIVILEGES", marks=pytest.mark.standin),
    ],
    ids=["missing", "not_cupti", "subscribe", "enable"],
)
def test_without_cupti_ranges_and_telemetry_are_still_recorded(record, play, env, named):
    job = record.start(*play(WORK + " wait"), options=["-q"], env=env)
    until(lambda: job.count("gpu_sample"), "a GPU sample")
    assert (job.finish().returncode, job.stdout) == (0, "done\n")
    assert named in only_note(job, "cupti")
    assert (pick(job.rows("range"), "scope"), job.count("kernel")) == ([("step",)], 0)
    assert "kernels" not in job.stream.labels.get("capture", "")
    assert 1 not in pick(job.rows("tracing"), "on")


@pytest.mark.standin
def test_another_tool_holds_cupti(record, play):
    env = {"STANDIN_SUBSCRIBE_ERROR": MULTIPLE_SUBSCRIBERS}
    run = record(*play(WORK), options=["-q"], env=env)
    assert (run.returncode, run.stdout, run.count("kernel")) == (0, "done\n", 0)
    only_note(run, "other_profiler")


@pytest.mark.parametrize("how", ["as the command", "around record"])
def test_nsight_compute_gets_no_injection_to_object_to(record, how):
    tool = record.folder / ("ncu" if how == "as the command" else "job")
    tool.write_text('#!/bin/sh\necho "[$CUDA_INJECTION64_PATH]"\n')
    tool.chmod(0o755)
    run = record(
        tool, options=["-q"], env={} if how == "as the command" else {"NV_COMPUTE_PROFILER_PERFWORKS_DIR": "/"}
    )
    assert (run.returncode, run.stdout) == (0, "[]\n")
    assert "ncu" in only_note(run, "other_profiler")


def test_another_injected_tool_keeps_its_place(record):
    env = {"CUDA_INJECTION64_PATH": "/opt/other/libtool.so"}
    run = record("sh", "-c", "echo $CUDA_INJECTION64_PATH", options=["-q"], env=env)
    assert (run.returncode, run.stdout) == (0, "/opt/other/libtool.so\n")
    assert "/opt/other/libtool.so" in only_note(run, "other_profiler")


@pytest.mark.standin
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("DROP", "cupti_dropped"), ("ZERO_TIME", "no_timestamp"), ("REVERSE_TIME", "no_timestamp")],
)
def test_spoilt_records_are_counted_and_kept_out_of_statistics(record, play, fault, reason):
    run = record(*play("repeat 100 { launch empty } sync"), env={f"STANDIN_{fault}_EVERY": 10})
    assert pick(run.rows("kernel"), "duration_ns") == [1000] * 90
    report = run.report()
    assert run.losses == reported_losses(report) == {reason: 10}
    assert pick([report["totals"]], "kernels", "kernel_time_ns", "launches", "lost") == [(90, 90_000, 100, 10)]


@pytest.mark.standin
def test_cupti_shutting_itself_down_leaves_an_untraced_period_and_is_not_undone(record, play):
    script = "repeat 10 { launch empty } sync print ready wait launch empty sync"
    job = record.start(*play(script), options=["-q"], env={"STANDIN_FAIL_AT_KERNEL": 4})
    job.expect("ready")
    assert job.ctl("pause").returncode == 0
    assert "CUPTI has shut down" in job.ctl("resume").stdout
    assert job.finish().returncode == 0
    assert "planted failure" in only_note(job, "cupti_shut_down")
    assert (job.count("kernel"), pick(job.report()["untraced"], "reason")[0]) == (3, "cupti")
    assert "CUPTI stopped tracing" in record.warptape("diff", job.path, job.path).stderr


@pytest.mark.standin
def test_a_watched_job_goes_on_logging_when_cupti_shuts_down_in_a_window(record, play):
    script = "launch empty sync print ready wait repeat 10 { push step launch empty pop mark m } sync"
    job = record.start(*play(script), mode="watch", options=["-q"], env={"STANDIN_FAIL_AT_KERNEL": 2})
    job.expect("ready")
    assert job.ctl("trace", "--for", "60s").returncode == 0
    assert "planted failure" in only_note(job.finish(), "cupti_shut_down")
    assert (job.count("range"), job.count("mark"), job.report()["totals"]["launches"]) == (10, 10, 11)
    assert "CUPTI stopped tracing" in record.warptape("diff", job.path, job.path).stderr


@pytest.mark.standin
def test_a_test_cannot_pass_on_a_run_in_which_cupti_shut_down(record, play, testing):
    run = record(*play("repeat 10 { launch empty } sync"), env={"STANDIN_FAIL_AT_KERNEL": 4})
    with pytest.raises(AssertionError, match="planted failure"):
        testing.Run(run.path)


@pytest.mark.standin
def test_no_nvml(record, play):
    job = record.start(*play(WORK + " wait"), options=["-q"], standins=["cuda", "cupti"])
    until(lambda: job.notes and job.count("host_sample"), "a note and a host sample")
    only_note(job.finish(), "telemetry")
    assert (kernels(job), job.count("gpu_sample")) == ([("empty", ("step",))], 0)


@pytest.mark.parametrize("variable", ["WARPTAPE_OUTPUT", "WARPTAPE_RING_DIR"])
def test_a_directory_that_cannot_be_made_does_not_stop_the_job(record, play, variable):
    (record.folder / "file").touch()
    env = record.injection(record.folder / "run") | {variable: record.folder / "file/below"}
    run = record.spawn(*play(WORK), env=env).finish()
    assert (run.returncode, run.stdout) == (0, "done\n")
    (message,) = run.stderr.splitlines()
    assert "file/below" in message


def test_a_message_does_not_wait_for_a_full_stderr(record, play):
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        env = record.injection(record.folder / "run") | {"WARPTAPE_CUPTI": "/absent/libcupti.so"}
        run = record.spawn(*play(WORK), env=env, path=record.folder / "run", stderr=pipe).finish()
    assert (run.returncode, run.stdout, pick(run.notes, "topic")) == (0, "done\n", ["cupti"])


def test_a_message_past_the_file_size_limit_raises_no_signal(record, play, without_thread_sanitizer):
    with (record.folder / "log").open("ab") as log:
        log.truncate(1 << 20)
        command = ["sh", "-c", 'ulimit -f 64 && exec "$@"', "sh", *play(WORK)]
        run = record.spawn(*command, env=record.injection(record.folder / "run"), stderr=log).finish()
    assert (run.returncode, run.stdout) == (0, "done\n")


def test_a_flood_of_labels_is_told_of_and_leaves_room_for_the_names_of_calls(record, play):
    run = record.watch(*play("init repeat 10000 { label epoch next } launch empty sync", "play_api"), options=["-q"])
    (message,) = run.stderr.splitlines()
    assert "labels and notes are no longer stored" in message
    assert (run.returncode, run.report()["totals"]["launches"]) == (0, 1)
