"""Facts about this machine and its processes."""

import contextlib
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from .context import MIB, Failure, Row


def output_of(*command: str) -> str:
    """The command's output, or nothing if it fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def query_gpu(fields: str) -> str:
    return output_of("nvidia-smi", "--id=0", f"--query-gpu={fields}", "--format=csv,noheader,nounits")


def free_gpu_bytes() -> int:
    free_mib = query_gpu("memory.free")
    if not free_mib.isdigit():
        raise Failure("nvidia-smi shows no GPU; docs/benchmark.md lists the parts that run without one")
    return int(free_mib) * MIB


def describe() -> Row:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "gpu": query_gpu("name") or None,
        "driver": query_gpu("driver_version") or None,
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "kernel": platform.release(),
        "python": platform.python_version(),
    }


def find_nsys() -> str | None:
    """Nsight Systems on the PATH, or else the copy that comes with Nsight Compute."""
    if nsys := shutil.which("nsys"):
        return nsys
    homes = sorted(Path("/opt/nvidia/nsight-compute").glob("*"), reverse=True)
    if ncu := shutil.which("ncu"):
        homes.insert(0, Path(ncu).resolve().parent)
    return next((str(path) for home in homes for path in home.glob("host/target-linux-*/nsys")), None)


def peak_rss_bytes(pid: int) -> int | None:
    """The kernel's high-water mark, or None once the process has ended."""
    try:
        found = re.search(r"^VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1]) * 1024 if found else None


def writers_of(ring_dir: Path) -> list[int]:
    """The `warptape writer RINGFILE` processes whose ring is in this directory."""
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(f"\0writer\0{ring_dir}/") in (process / "cmdline").read_bytes():
                pids.append(int(process.name))
    return pids


def directory_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
