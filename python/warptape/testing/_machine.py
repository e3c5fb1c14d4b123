"""This machine's GPUs, as `warptape doctor` finds them. CUDA never starts in the caller's process."""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from .. import _places
from .._status import counted
from ..errors import SystemCallError, UsageError

# The variables that can change what the doctor finds.
_RELEVANT = ("CUDA", "NV", "NSYS", "LD_", "WARPTAPE_", "VIRTUAL_ENV", "CONDA_PREFIX", "PATH")
_ASK_FOR_ATTRIBUTE = """
import ctypes, sys
cuda, device, value = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
error = cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), int(sys.argv[1]))
error = error or cuda.cuDeviceGetAttribute(ctypes.byref(value), int(sys.argv[2]), device)
sys.exit(f"the driver gave error {error}") if error else print(value.value)
"""


def capability_of(arch: str | int) -> int:
    """90, from 90, "9.0", "sm_90", "sm_90a" or "compute_90"."""
    if not (match := re.fullmatch(r"(?:sm_|compute_)?(\d{1,2})\.?(\d)[af]?", str(arch))):
        raise UsageError(f"{arch!r} is not an architecture; give one such as 'sm_90', '9.0' or 90")
    return int(match[1] + match[2])


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    uuid: str
    memory_bytes: int
    capability: int
    """As 90 for compute capability 9.0."""

    @property
    def arch(self) -> str:
        return f"sm_{self.capability}"

    def attribute(self, number: int) -> int:
        """The value of a CUdevice_attribute."""
        command = [sys.executable, "-I", "-c", _ASK_FOR_ATTRIBUTE, str(self.index), str(int(number))]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise SystemCallError(f"cannot read attribute {number} of GPU {self.index}: {done.stderr.strip()}")
        return int(done.stdout)


@dataclass(frozen=True)
class Machine:
    gpus: tuple[Gpu, ...]
    driver: str | None
    """Its release, such as "580.65.06"."""
    cuda: str | None
    """The newest CUDA that the driver supports, such as "13.0"."""
    cupti: int | None
    problem: str | None
    """Why GPU work cannot be recorded here, and what to do."""

    def lacks(self, count: int = 1, at_least: str | int | None = None) -> str | None:
        """Why a test that needs so many GPUs, of that architecture or a later one, cannot run. None if it can."""
        least = 0 if at_least is None else capability_of(at_least)
        needs = f"needs {counted(count, 'GPU')}" + (f" of sm_{least} or later" if least else "")
        if self.problem:
            return f"{needs}: {self.problem}"
        if sum(gpu.capability >= least for gpu in self.gpus) >= count:
            return None
        return f"{needs}, and this machine has {', '.join(f'{gpu.name} ({gpu.arch})' for gpu in self.gpus)}"


class _Environment(dict[str, str]):
    """Equal to another if the doctor would find the same in both."""

    def _relevant(self) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in self.items() if item[0].startswith(_RELEVANT))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._relevant())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Environment) and self._relevant() == other._relevant()


@functools.lru_cache(maxsize=16)
def _examine(environment: _Environment) -> Machine:
    command = [str(_places.command()), "doctor", "--json"]
    done = subprocess.run(command, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    if not done.stdout:
        raise SystemCallError(f"`warptape doctor` failed: {done.stderr.decode(errors='replace').strip()}")
    found = json.loads(done.stdout)
    gpus = tuple(
        Gpu(gpu["device"], gpu["name"], gpu["uuid"], gpu["memory_bytes"], capability_of(gpu["compute_capability"]))
        for gpu in found.get("gpus", [])
    )
    failed = [check for check in found["checks"].values() if check["state"] == "failed"]
    problem = None if found["ready"] else "; ".join(filter(None, [failed[0].get("found"), failed[0].get("remedy")]))
    driver = found.get("driver", {})
    return Machine(gpus, driver.get("release"), driver.get("cuda"), found.get("cupti", {}).get("version"), problem)


def machine(environment: Mapping[str, str] | None = None) -> Machine:
    """What a program would find under these variables, by default this process's. It is looked up once."""
    return _examine(_Environment(os.environ if environment is None else environment))
