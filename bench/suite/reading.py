"""The speed and memory of `warptape report`."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from . import machine
from .context import Bench, Failure, Row


def measure(bench: Bench, command: list[str | Path], timeout_s: float) -> tuple[bytes, Row]:
    """Runs a command. Returns its output and what it cost."""
    start, limit, peak = time.monotonic(), bench.time_limit(timeout_s), None
    name = f"`{Path(command[0]).name} {command[1]}`"
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        # The peak comes from /proc, because ru_maxrss would start from the harness's own.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = machine.peak_rss_bytes(process.pid) or peak
            if time.monotonic() > limit:
                process.kill()
                process.wait()
                raise Failure(f"{name} timed out")
            time.sleep(0.002)
        wall_s = time.monotonic() - start
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            message = errors.read().decode(errors="replace")[-1000:]
            raise Failure(f"{name} ended with {process.returncode}: {message}")
        cost = {"read_cpu_s": usage.ru_utime + usage.ru_stime, "read_wall_s": wall_s, "read_peak_bytes": peak}
        return output.read(), cost


def read_tape(bench: Bench, tape: Path, timeout_s: float = 60) -> Row:
    """Runs `report --json`. Returns what the tape holds and what reading it cost."""
    output, cost = measure(bench, [bench.build / "warptape", "report", "--json", tape], timeout_s)
    report = json.loads(output)
    return {
        # The totals of a watched job are those of its windows.
        "kernels": report.get("watch", {}).get("kernel_count", report["totals"].get("kernels", 0)),
        "launches": report["totals"].get("launches"),
        "lost": report["totals"]["lost"],
        "complete": report["complete"],
        "bytes": machine.directory_bytes(tape),
        **cost,
    }


def run(bench: Bench) -> None:
    for kernels in (bench.settings.read_kernels // 10, bench.settings.read_kernels):
        tape, timeout_s = bench.scratch / "synthetic", 30 + kernels / 300_000
        with bench.step(f"reading: {kernels:,} synthetic kernels"):
            bench.check_deadline()
            command = [str(bench.build / "bench" / "make_tape"), str(tape), str(kernels)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=timeout_s)
            bench.add("reading", {"tape": "synthetic", **read_tape(bench, tape, timeout_s)})
        shutil.rmtree(tape, ignore_errors=True)
