"""The job cannot tell that `record` is there: status, streams, terminal and signals."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from checks import kernels, pick
from harness import PATIENCE_S, state, until

SHELL = Path(__file__).parent / "programs/shell.py"
# Sent after the signal under test and by the longest way, so that any duplicate has arrived before it.
LAST = signal.SIGUSR2


@pytest.fixture
def terminal():
    keyboard, device = pty.openpty()
    yield keyboard, device
    os.close(keyboard)
    os.close(device)


def start_on_terminal(record, device, *command):
    path = record.folder / "run"
    launcher = [record.program, "record", "-o", path, "--"]
    return record.spawn(sys.executable, SHELL, *launcher, *command, path=path, stdin=device)


def assert_each_arrives_once(job, launcher, number, send):
    for done in range(0, 10, 2):
        send()
        job.expect("signal", done + 1)
        os.kill(launcher, LAST)
        job.expect("signal", done + 2)
    assert list(map(int, job.printed("signal"))) == [number, LAST] * 5


@pytest.mark.parametrize("status", [0, 1, 2, 255])
def test_the_exit_status_passes_through(record, play, status):
    run = record(*play(f"mark m exit {status}"))
    assert run.returncode == status
    assert pick(run.launcher.rows("end"), "exit_status", "signal") == [(status, None)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_record_ends_by_the_signal_that_ended_the_job(record, play, number):
    run = record(*play(f"mark m die {number:d}"))
    assert run.returncode == -number
    assert pick(run.launcher.rows("end"), "exit_status", "signal") == [(None, number)]


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("./absent", 127), ("./plain", 126)])
def test_a_command_that_cannot_start(record, command, status):
    (record.folder / "plain").write_text("not a program")
    run = record(command)
    assert run.returncode == status
    (message,) = run.stderr.splitlines()
    assert command in message


def test_arguments_and_standard_streams_pass_through(record):
    script = 'cat; printf "[%s]" "$@"; echo to-stderr >&2'
    job = record.start("sh", "-c", script, "sh", "-o", "", "two words", "--")
    job.process.stdin.write(b"typed\n")
    assert job.finish().stdout == "typed\n[-o][][two words][--]"
    assert job.stderr.startswith("to-stderr\n")


def test_the_job_inherits_descriptors_and_signal_dispositions_and_nothing_more(record):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    script = (
        "import os, signal; print(sorted(os.listdir('/proc/self/fd')), signal.pthread_sigmask(signal.SIG_BLOCK, []),"
        "[n for n in range(1, 32) if signal.getsignal(n) == signal.SIG_IGN])"
    )
    with open(os.devnull) as extra:
        how = {"preexec_fn": as_under_nohup, "pass_fds": [extra.fileno()]}
        bare = record.spawn(sys.executable, "-c", script, **how).finish()
        assert "SIGUSR1" in bare.stdout
        assert record(sys.executable, "-c", script, **how).stdout == bare.stdout


def test_the_status_passes_through_when_sigchld_is_ignored(record, play):
    run = record(*play("mark m exit 7"), preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert (run.returncode, run.count("mark")) == (7, 1)


def test_the_writer_does_not_hold_the_jobs_pipes_open(record, play):
    env = record.injection(record.folder / "run")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    job = record.spawn(*play("mark m wait"), env=env, path=env["WARPTAPE_OUTPUT"], **pipes)
    with job.process.stdout as output:
        until(lambda: job.count("mark"), "the mark")
        (writer,) = record.writers()
        os.kill(writer, signal.SIGSTOP)
        job.process.kill()
        try:
            assert select.select([output], [], [], PATIENCE_S)[0]
            assert os.read(output.fileno(), 100) == b""
        finally:
            os.kill(writer, signal.SIGCONT)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["launcher", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1], ids=lambda n: n.name)
def test_a_signal_arrives_exactly_once(record, play, number, send):
    job = record.start(*play(f"catch {number:d} catch {LAST:d} init mark before print ready wait mark after"))
    job.expect("ready")
    assert_each_arrives_once(job, job.process.pid, number, lambda: send(job.process.pid, number))
    assert job.finish().returncode == 0
    assert len(job.printed("signal")) == 10
    assert (job.count("mark"), job.notes) == (2, [])


def test_a_signal_that_the_job_sends_to_its_own_group_does_not_come_back(record):
    script = (
        "import os, signal\n"
        "wanted = {signal.SIGUSR1, signal.SIGUSR2}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, wanted)\n"
        "os.killpg(0, signal.SIGUSR1)\n"
        "while True: print('signal', int(signal.sigwait(wanted)), flush=True)"
    )
    job = record.start(sys.executable, "-c", script)
    job.expect("signal")
    os.kill(job.process.pid, LAST)
    job.expect("signal", 2)
    job.process.terminate()
    assert list(map(int, job.finish().printed("signal"))) == [signal.SIGUSR1, LAST]


def test_a_signal_to_the_group_reaches_grandchildren(record, play):
    catch = f"catch {signal.SIGTERM:d}"
    job = record.start(*play(f"{catch} fork {{ print ready wait }} print ready wait join"))
    job.expect("ready", 2)
    os.killpg(job.process.pid, signal.SIGTERM)
    job.expect("signal", 2)
    assert len(job.finish().printed("signal")) == 2


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["launcher", "group"])
def test_a_terminated_job_leaves_a_tape(record, play, send):
    job = record.start(*play("push step mark m print ready wait"))
    job.expect("ready")
    send(job.process.pid, signal.SIGTERM)
    assert job.process.wait(PATIENCE_S) == -signal.SIGTERM
    assert pick(job.rows("mark"), "scope") == [("step",)]


def test_the_job_reads_from_the_terminal_in_the_foreground(record, terminal):
    keyboard, device = terminal
    script = "import os; print('got', os.tcgetpgrp(0) == os.getpgrp(), input())"
    job = start_on_terminal(record, device, sys.executable, "-c", script)
    os.write(keyboard, b"typed\n")
    assert job.finish().stdout == "got True typed\nended 0\n"


def test_ctrl_c_arrives_exactly_once(record, play, terminal):
    keyboard, device = terminal
    job = start_on_terminal(record, device, *play(f"catch {signal.SIGINT:d} catch {LAST:d} init pid wait"))
    job.expect("pid")
    launcher = int(until(lambda: job.streams, "the stream")[0].labels["parent_pid"])
    assert_each_arrives_once(job, launcher, signal.SIGINT, lambda: os.write(keyboard, b"\x03"))
    os.write(keyboard, b"\n")
    assert job.finish().printed("ended") == ["0"]
    assert (len(job.printed("signal")), job.notes) == (10, [])


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_ctrl_z_stops_the_job_once_and_fg_continues_it(record, play, terminal, busy):
    keyboard, device = terminal
    script = f"catch {LAST:d} launch empty sync pid wait launch other sync exit 4"
    job = start_on_terminal(record, device, *play(script))
    pid = int(job.expect("pid"))
    launcher = int(until(lambda: job.streams, "the stream")[0].labels["parent_pid"])
    for times in 1, 2:
        if busy:
            # While it relays this, the launcher gets both the Ctrl-Z and the news that the job has stopped.
            os.kill(launcher, signal.SIGWINCH)
            time.sleep(0.01)
        os.write(keyboard, b"\x1a")
        assert int(job.expect("stopped", times)) == signal.SIGTSTP
        until(lambda: state(pid) == "T", "the job to stop")
        os.write(keyboard, b"fg\n")
        until(lambda: state(pid) != "T", "the job to continue")
        # Two round trips through the launcher, after which it has dealt with the SIGCONT.
        for trips in 2 * times - 1, 2 * times:
            os.kill(launcher, LAST)
            until(lambda n=trips, s=times: job.printed("signal")[n - 1 :] or job.printed("stopped")[s:], "an answer")
            assert len(job.printed("stopped")) == times
    os.write(keyboard, b"\n")
    assert job.finish().printed("ended") == ["4"]
    assert (kernels(job), job.notes) == ([("empty", ()), ("other", ())], [])


def test_a_signal_to_everything_named_warptape_reaches_the_job(record, play):
    job = record.start(*play(f"catch {signal.SIGTERM:d} print ready wait"))
    job.expect("ready")
    pid = job.process.pid
    family = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def named():
        return [each for each in family if b"warptape\0" in Path(f"/proc/{each}/cmdline").read_bytes()]

    until(lambda: named() == [pid], "the launcher to be the only one by that name")
    os.kill(pid, signal.SIGTERM)
    job.expect("signal")
    assert job.finish().returncode == 0


def test_the_job_runs_when_the_launcher_may_write_no_file(record, without_thread_sanitizer):
    script = '(ulimit -f 0; exec "$0" record -q -o run -- echo ran) 2>&1 | cat'
    assert "ran" in record.spawn("sh", "-c", script, record.program).finish().stdout.splitlines()


def test_a_closed_stderr_stays_closed_and_spoils_no_tape(record):
    path = record.folder / "run"
    script = """exec "$0" record -o "$1" -- sh -c 'test -e /proc/$$/fd/2 || echo closed' 2>&-"""
    run = record.spawn("sh", "-c", script, record.program, path, path=path).finish()
    assert (run.stdout, run.report()["problems"]) == ("closed\n", [])
    assert run.launcher.labels["command"] == "sh -c 'test -e /proc/$$/fd/2 || echo closed'"
