"""Runs commands under warptape, and cleans up and checks after them. The fixtures in conftest.py hand this out."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import tape

# Only a failing test waits this long.
PATIENCE_S = 30
STANDINS = ("cuda", "cupti", "nvml")
# Variables of the surrounding shell or scheduler that would change what is recorded.
_FOREIGN = (
    *(
        "WARPTAPE_",
        "GPUFL_",
        "STANDIN_",
        "CUDA_INJECTION",
        "NVTX_INJECTION",
        "RANK",
        "LOCAL_RANK",
        "WORLD_SIZE",
        "OMPI_",
    ),
    *("PMI", "MPI_", "SLURM_", "PBS_", "LSB_", "TORCHELASTIC_", "JOB_COMPLETION_INDEX"),
)
_FORKED_WITHOUT_EXEC = 0x40  # among the flags of /proc/PID/stat
_TSAN_SUPPRESSIONS = Path(__file__).resolve().with_name("tsan.supp")
# The leak checker says this in a forked child, of each of its parent's threads.
_FORK_NOTICE = re.compile(r"==\d+==Running thread \d+ was not suspended\. False leaks are possible\.\n")


def until(condition, what, timeout=PATIENCE_S):
    """Polls until the condition gives a true value, and returns it."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def _proc(pid, name):
    try:
        # Each test ends by reading one of every process, which pathlib and a buffer would make twice as slow.
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def stat_fields(pid):
    """Those of /proc/PID/stat from the state on, or none once the process is gone."""
    return _proc(pid, "stat").rpartition(") ")[2].split()


def state(pid):
    """The process's state letter, such as T for stopped, or None once it has ended."""
    fields = stat_fields(pid)
    return fields[0] if fields and fields[0] not in ("Z", "X") else None


def _is_own_program(pid, command):
    """False for a fork, which has its parent's command line until it execs. That is read last, as it changes first."""
    fields = stat_fields(pid)
    return fields and not int(fields[6]) & _FORKED_WITHOUT_EXEC and _proc(pid, "cmdline").split("\0")[1:2] == [command]


def mapped(pid):
    """The names of the files that the process has mapped."""
    return {Path(line.split()[-1]).name for line in _proc(pid, "maps").splitlines() if "/" in line}


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    until(lambda: not state(pid), "the process to die")


def _pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


class Run:
    """A command that is running or has ended, and its recording. Each access reads the tape afresh."""

    def __init__(self, recorder, process, path, logs):
        self.recorder, self.process, self.path, self._logs = recorder, process, path, logs
        self._begun = False

    @property
    def returncode(self):
        return self.process.returncode

    @property
    def stdout(self):
        return self._logs[0].read_text(errors="replace")

    @property
    def stderr(self):
        return self._logs[1].read_text(errors="replace")

    @property
    def streams(self):
        return [stream for stream in tape.read(self.path) if stream.labels.get("role") == "process"]

    @property
    def stream(self):
        (only,) = self.streams
        return only

    @property
    def launcher(self):
        (only,) = (stream for stream in tape.read(self.path) if stream.labels.get("role") == "launcher")
        return only

    @property
    def notes(self):
        return [row for stream in tape.read(self.path) for row in stream.rows("note")]

    @property
    def losses(self):
        return dict(sum((Counter(stream.losses) for stream in self.streams), Counter()))

    def rows(self, kind):
        return [row for stream in self.streams for row in stream.rows(kind)]

    def count(self, kind):
        return sum(stream.count(kind) for stream in self.streams)

    def report(self, *flags):
        done = self.recorder.warptape("report", "--json", *flags, self.path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def await_stream(self):
        """A job can get ahead of its writer's first commit, and cannot be asked anything before it."""
        self._begun = self._begun or until(
            lambda: self.process.poll() is not None or bool(self.streams), "the stream to begin"
        )

    def last(self, *flags):
        self.await_stream()
        done = self.recorder.warptape("last", "--json", *flags, self.path)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def ctl(self, *arguments):
        """Runs `warptape ctl` on the recording, and returns the completed process, whatever its status."""
        self.await_stream()
        return self.recorder.warptape("ctl", self.path, *arguments)

    def printed(self, word):
        """What follows the word on each whole line of stdout that starts with it."""
        lines = (line.partition(" ") for line in self.stdout.split("\n")[:-1])
        return [rest for first, _, rest in lines if first == word]

    def expect(self, word, times=1):
        """Waits until that many lines start with the word, and returns the rest of the last."""
        until(lambda: len(self.printed(word)) >= times, f"the job to print '{word}'")
        return self.printed(word)[times - 1]

    def outlast(self, seconds):
        """Waits until the writer has been running for that long after a watched job's first operation."""
        end_ns = until(lambda: self.rows("operation"), "the job's work")[0]["start_ns"] + seconds * 1e9
        until(lambda: any(row["time_ns"] > end_ns for row in self.rows("clock")), "time to pass")

    def proceed(self):
        """Lets the job past one `wait`."""
        os.write(self.process.stdin.fileno(), b"\n")

    def finish(self, timeout=PATIENCE_S):
        """Closes stdin and waits for the command. A launcher waits for its writers; without one, this does."""
        if self.process.stdin:
            self.process.stdin.close()
        self.process.wait(timeout)
        if self.process.args[1:2] not in (["record"], ["watch"], ["profile"]):
            self.recorder.settle()
        return self


class Recorder:
    """Calling it runs `warptape record` to the end, and `watch` runs `warptape watch`. `start` returns at once."""

    def __init__(self, build, folder, gpu):
        self.build, self.folder, self.gpu = build, folder, gpu
        self.program, self.library = build / "warptape", build / "libwarptape.so"
        self.rings, self._logs = folder / "rings", folder / "logs"
        self.rings.mkdir()
        self._logs.mkdir()
        self._runs = []

    def environment(self, changes=None, standins=STANDINS):
        """The environment of this test's commands. A change to None removes a variable."""
        env = {key: value for key, value in os.environ.items() if not key.startswith(_FOREIGN)}
        log = f"log_path={self._logs}/sanitizer"
        env["WARPTAPE_RING_DIR"] = self.rings
        # GCC 12's leak checker crashes when it guesses the size of a loaded library's thread-local storage wrongly.
        # NVIDIA's driver maps memory in the shadow gap.
        env["ASAN_OPTIONS"] = f"{log}:handle_abort=1:intercept_tls_get_addr=0:protect_shadow_gap={not self.gpu:d}"
        # Beside ASan, GCC's UBSan ignores log_path. It aborts instead, and ASan logs that.
        env["UBSAN_OPTIONS"] = f"{log}:abort_on_error=1:print_stacktrace=1"
        env["TSAN_OPTIONS"] = f"{log}:die_after_fork=0:atexit_sleep_ms=0:suppressions={_TSAN_SUPPRESSIONS}"
        if not self.gpu:
            env["LD_LIBRARY_PATH"] = ":".join(str(self.build / "tests/standins" / name) for name in standins)
        env.update(changes or {})
        return {key: str(value) for key, value in env.items() if value is not None}

    def injection(self, output):
        """The variables that switch recording on without a launcher."""
        return {"CUDA_INJECTION64_PATH": self.library, "NVTX_INJECTION64_PATH": self.library, "WARPTAPE_OUTPUT": output}

    def watch_injection(self, output):
        """The variables that switch watching on without a launcher."""
        return (
            self.injection(output) | self.preloading(self.build / "libwarptape-watch.so") | {"WARPTAPE_MODE": "watch"}
        )

    def preloading(self, library):
        """The variables that preload a library, even into a program with AddressSanitizer."""
        return {"LD_PRELOAD": library, "ASAN_OPTIONS": f"{self.environment()['ASAN_OPTIONS']}:verify_asan_link_order=0"}

    def spawn(self, *command, path=None, env=None, standins=STANDINS, **popen):
        """Starts any command in a session of its own. `path` is where its recording is expected."""
        logs = [self._logs / f"{len(self._runs)}.{name}" for name in ("out", "err")]
        with logs[0].open("ab") as out, logs[1].open("ab") as err:
            defaults = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "cwd": self.folder}
            process = subprocess.Popen(
                [str(word) for word in command],
                env=self.environment(env, standins),
                start_new_session=True,
                **(defaults | popen),
            )
        self._runs.append(Run(self, process, path, logs))
        return self._runs[-1]

    def start(self, *command, mode="record", options=(), path=None, **how):
        path = path or self.folder / f"run{len(self._runs)}"
        return self.spawn(self.program, mode, "-o", path, *options, "--", *command, path=path, **how)

    def __call__(self, *command, timeout=PATIENCE_S, **how):
        return self.start(*command, **how).finish(timeout)

    def watch(self, *command, **how):
        return self(*command, mode="watch", **how)

    def warptape(self, *arguments, env=None):
        command = [self.program, *map(str, arguments)]
        how = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "timeout": PATIENCE_S}
        return subprocess.run(command, env=self.environment(env), capture_output=True, text=True, **how)

    def _beside(self, command):
        commands = ((pid, _proc(pid, "cmdline").split("\0")) for pid in _pids())
        inside = f"{self.folder}/"
        return [pid for pid, words in commands if words[1:2] == [command] and words[2].startswith(inside)]

    def writers(self):
        """The process ids of the writers whose ring is in this test's folder."""
        return [pid for pid in self._beside("writer") if _is_own_program(pid, "writer")]

    def senders(self):
        """Likewise of the senders that --push has started. They outlast a job whose collector is down."""
        return self._beside("sender")

    def stop_writer(self):
        """Suspends the only writer, and returns its process id."""
        (writer,) = until(self.writers, "the writer")
        os.kill(writer, signal.SIGSTOP)
        until(lambda: state(writer) == "T", "the writer to stop")
        return writer

    def settle(self, timeout=PATIENCE_S):
        """Also waits for a writer's fork to become its sender."""
        until(lambda: not self._beside("writer"), "the writers to end", timeout)

    def _kill_jobs(self):
        """Ends what a failed test left running in the sessions that it started."""
        sessions = {run.process.pid for run in self._runs}
        mark = f"log_path={self._logs}/"
        for pid in _pids():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) in sessions and mark in _proc(pid, "environ"):
                    os.kill(pid, signal.SIGKILL)
        for run in self._runs:
            if run.process.stdin:
                run.process.stdin.close()
            run.process.kill()
            run.process.wait()

    def close(self):
        """Returns what went wrong behind the test's back."""
        problems = []
        self._kill_jobs()
        try:
            self.settle(timeout=15)
        except AssertionError:
            problems.append("a writer was left behind")
            for pid in self.writers():
                os.kill(pid, signal.SIGKILL)
        for pid in self.senders():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for ring in self.rings.iterdir():
            problems.append(f"a ring was left behind: {ring.name}")
            ring.unlink()
        reports = (_FORK_NOTICE.sub("", log.read_text(errors="replace")) for log in self._logs.glob("sanitizer*"))
        problems += filter(None, reports)
        problems += [r.stderr for r in self._runs if "stand-in: fatal" in r.stderr or ": runtime error: " in r.stderr]
        return problems
