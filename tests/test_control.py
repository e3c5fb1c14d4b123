"""`warptape ctl`: its verbs, whom it reaches, and who may use it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest
from checks import kernels, pick
from harness import state, until

READY = "launch empty sync pid print ready"
IDLE = f"{READY} wait"


def start(record, play, script=IDLE, processes=1, mode="watch", **how):
    job = record.start(*play(script), mode=mode, **how)
    job.expect("ready", processes)
    until(lambda: sum("pid" in stream.labels for stream in job.streams) == processes, "the streams to begin")
    return job


def pids(job):
    return [int(line) for line in job.stdout.split() if line.isdigit()]


def answers(done, status=0):
    assert done.returncode == status, done.stdout + done.stderr
    answer = json.loads(done.stdout)
    assert answer["schema"] == 1
    return answer["processes"]


def status(job):
    (process,) = answers(job.ctl("status", "--json"))
    return process


def control_files(job):
    return [path.name for path in job.path.glob("*/.*")]


@contextlib.contextmanager
def writer_stopped(record):
    (writer,) = record.writers()
    os.kill(writer, signal.SIGSTOP)
    try:
        until(lambda: state(writer) == "T", "the writer to stop")
        yield
    finally:
        os.kill(writer, signal.SIGCONT)


def test_status_pause_and_resume(record, play):
    phases = "repeat 4 { launch other } sync print done wait"
    job = start(record, play, f"{READY} wait {phases} {phases}", env={"RANK": 3})
    who = f"rank 3, process {pids(job)[0]} on {os.uname().nodename}"
    assert job.ctl("status").stdout == f"{who}: watching, 1 launch, 0 streams busy, 0 windows\n"
    assert job.ctl("pause").stdout == f"{who}: paused\n"
    job.proceed()
    job.expect("done")
    assert pick([status(job)], "mode", "state", "launches") == [("watch", "paused", 1)]
    assert job.ctl("resume").stdout == f"{who}: resumed\n"
    job.proceed()
    job.expect("done", 2)
    assert pick([status(job)], "state", "launches", "lost") == [("watching", 5, 0)]
    assert control_files(job) == []
    assert pick(job.finish().rows("tracing"), "on", "reason") == [(0, "watch"), (0, "paused"), (0, "watch")]


def test_a_snapshot_is_on_the_tape_when_ctl_returns(record, play):
    job = start(record, play)
    assert job.ctl("snapshot").stdout.endswith(": snapshot saved\n")
    (incident,) = job.rows("incident")
    assert (incident["time_ns"], pids(job)[0]) in pick(job.rows("stack"), "time_ns", "thread")
    job.finish()


def test_a_recorded_job_is_switched_and_refuses_a_snapshot(record, play):
    job = start(record, play, f"{READY} wait launch other sync print done wait launch empty sync", mode="record")
    refused = job.ctl("snapshot")
    assert (refused.returncode, ": refused: " in refused.stdout) == (1, True)
    assert (status(job)["state"], "launches" in status(job)) == ("tracing", False)
    assert job.ctl("pause").returncode == 0
    job.proceed()
    job.expect("done")
    assert job.ctl("resume").returncode == 0
    assert kernels(job.finish()) == [("empty", ())] * 2


def test_a_directory_means_all_and_a_pid_those_under_it(record, play):
    rank = "fork {{ setenv RANK {} {} }}".format
    script = f"{rank(1, IDLE)} {rank(0, rank(2, IDLE) + ' ' + IDLE)} {rank(3, READY)} join"
    job = start(record, play, script, processes=4, options=["--ring-dir", record.folder / "unusual"])
    until(lambda: any(stream.rows("end") for stream in job.streams), "rank 3 to end")
    pid = {int(stream.labels["rank"]): stream.labels["pid"] for stream in job.streams}

    def ranks(target):
        return pick(answers(record.warptape("ctl", target, "status", "--json")), "rank")

    assert ranks(job.path) == ranks(job.process.pid) == [0, 1, 2]
    assert (ranks(pid[0]), ranks(pid[2])) == ([0, 2], [2])
    assert record.warptape("ctl", pid[1], "pause").returncode == 0
    assert pick(answers(job.ctl("status", "--json")), "state") == ["watching", "paused", "watching"]
    (record.folder / pid[2]).symlink_to(job.path)
    assert ranks(pid[2]) == [0, 1, 2]
    job.finish()


def test_a_process_that_has_ended_is_looked_up_by_its_label(record, play):
    job = start(record, play).finish()
    lost, found = (
        record.warptape("ctl", pids(job)[0], "status", env=env) for env in ({}, {"WARPTAPE_OUTPUT": job.path})
    )
    assert (lost.returncode, "name the directory" in lost.stderr) == (1, True)
    for done in (found, job.ctl("pause")):
        assert (done.returncode, f"is recording into {job.path}: the job has ended" in done.stderr) == (1, True)
    assert control_files(job) == []


def test_a_launcher_that_has_ended_stands_for_its_own_run(record, play):
    path = record.folder / "warptape-out"
    jobs = [record.watch(*play(f"fork {{ {READY} }} join"), path=path) for _ in range(2)]
    for job in jobs:
        shown = json.loads(record.warptape("last", job.process.pid, "--json").stdout)["processes"]
        assert pick(shown, "pid") == pids(job)


def test_a_process_that_is_not_watched(record):
    bystander = record.spawn("cat")
    done = record.warptape("ctl", bystander.process.pid, "status")
    assert (done.returncode, "must run under `warptape watch`" in done.stderr) == (1, True)


def test_commands_at_once_are_all_served(record, play):
    job = start(record, play)
    with writer_stopped(record):
        asking = [record.spawn(record.program, "ctl", job.path, "status", "--timeout", "1m") for _ in range(3)]
        until(lambda: sum(name.startswith(".request-") for name in control_files(job)) == 3, "the requests")
        assert {path.stat().st_mode & 0o777 for path in job.path.glob("*/.*")} == {0o600}
        assert job.report()["problems"] == []
    assert [one.process.wait() for one in asking] == [0] * 3
    assert control_files(job) == []
    job.finish()


def test_a_request_without_an_answer_is_withdrawn(record, play):
    job = start(record, play)
    with writer_stopped(record):
        (process,) = answers(job.ctl("pause", "--timeout", "50ms", "--json"), status=1)
        assert (process["answered"], "withdrawn" in process["error"], "state" in process) == (False, True, False)
        interrupted = record.spawn(record.program, "ctl", job.path, "pause", "--timeout", "1m").process
        until(lambda: control_files(job), "the request")
        interrupted.terminate()
        assert (interrupted.wait(), control_files(job)) == (-signal.SIGTERM, [])
    assert status(job)["state"] == "watching"
    job.finish()


def test_a_writer_whose_ring_is_out_of_reach_still_answers(record, play):
    """As on another host. The stream of a host that died has no end either, but is old."""
    job = start(record, play)
    dead = record.folder / "dead"
    shutil.copytree(job.path, dead)
    (ring,) = record.rings.iterdir()
    ring.unlink()
    assert status(job)["launches"] == 1
    job.finish()
    record.settle()
    assert "no answer" in record.warptape("ctl", dead, "status", "--timeout", "50ms").stdout
    for segment in dead.glob("*/*"):
        os.utime(segment, (0, 0))
    assert "the job has ended" in record.warptape("ctl", dead, "status", "--timeout", "50ms").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_is_told_why_not(record, play):
    job = start(record, play)
    record.folder.chmod(0o755)
    # The way to the build, and to the test's folder, may be closed to others.
    with record.program.open("rb") as program:
        for target, mode in ((job.path.name, 0o777), (job.path.name, 0o700), (pids(job)[0], 0o777)):
            for folder in (job.path, *job.path.iterdir()):
                folder.chmod(mode)
            command = [f"/proc/self/fd/{program.fileno()}", "ctl", str(target), "pause"]
            how = {"user": 65534, "pass_fds": [program.fileno()], "cwd": record.folder, "env": {}}
            done = subprocess.run(command, capture_output=True, text=True, **how)
            assert done.returncode == 1
            assert "belongs to user root, and only a job's owner can control it" in done.stdout + done.stderr
    assert (status(job)["state"], control_files(job)) == ("watching", [])
    job.finish()


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        (["run", "trcae"], 2, "needs one of trace, pause"),
        (["run", "trace", "--for", "2"], 2, "--for needs a duration"),
        (["run", "trace", "--for", "0"], 2, "above 0"),
        (["run", "trace", "--launches", "0"], 2, "--launches needs"),
        (["run", "pause", "--for", "2s"], 2, "go with trace"),
        (["run", "status"], 1, "cannot read run: No such file"),
    ],
)
def test_wrong_usage(record, arguments, code, named):
    done = record.warptape("ctl", *arguments)
    assert (done.returncode, done.stdout, named in done.stderr) == (code, "", True), done.stderr


def test_help_has_an_example(record):
    assert "warptape ctl run trace --for 2s" in record.warptape("ctl", "--help").stdout


def test_a_stream_cut_before_its_labels_is_no_running_process(record, play):
    run = record.watch(*play("launch empty sync"))
    os.truncate(run.launcher.segments[0].path, 60)
    done = run.ctl("status", "--timeout", "100ms")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no process is recording" in done.stderr
