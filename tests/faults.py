"""Gives orders to tests/programs/faults.c, in a job and its writer."""

import ctypes
import mmap
import shutil

import pytest
from checks import reported_losses

in_both_modes = pytest.mark.parametrize("mode", ["record", "watch"])
STEP = "push step launch empty pop"
# A range, and a call with its kernel or else an operation.
RECORDS_OF_A_STEP = {"record": 3, "watch": 2}
_NUMBERS = "clock_step_s disk_full disk_stalled stalled_writes writes_left kill_delay_us allocations_left failures_left"


class Orders(ctypes.Structure):
    """They hold at once in each process that has `variables`."""

    _fields_ = (*((name, ctypes.c_int64) for name in _NUMBERS.split()), ("module", ctypes.c_char * 32))


class Faults:
    def __init__(self, record):
        self.record, self.library, self._count = record, record.build / "tests/programs/libfaults.so", 0
        # A writer inherits no preloaded library, so the recorder gets a script to start in the program's place.
        self.replace_writer(f'LD_PRELOAD="{self.library}" exec "{record.program}" "$@"')
        record.library = shutil.copy(record.library, record.folder)
        self._watcher = shutil.copy(record.build / "libwarptape-watch.so", record.folder)

    def replace_writer(self, command):
        script = self.record.folder / "warptape"
        script.write_text(f"#!/bin/sh\n{command}\n")
        script.chmod(0o755)

    def orders(self, **values):
        self._count += 1
        path = self.record.folder / f"orders{self._count}"
        path.write_bytes(bytes(Orders(**values)))
        with path.open("r+b") as file:
            orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
        orders.variables = self.record.preloading(self.library) | {"FAULTS": path}
        return orders

    def start(self, command, mode, orders, output="run", **variables):
        output = self.record.folder / output
        env = self.record.injection(output) | orders.variables | {"WARPTAPE_MODE": mode} | variables
        if mode == "watch":
            env["LD_PRELOAD"] = f"{self._watcher}:{self.library}"
        return self.record.spawn(*command, env=env, path=output)


def assert_unharmed(job):
    assert (job.finish().returncode, job.stdout.splitlines()[-1]) == (0, "done"), job.stderr


def accounted(job):
    """Stored, or counted as lost."""
    assert reported_losses(job.report()) == job.losses
    return sum(map(job.count, ("range", "call", "kernel", "operation"))) + sum(job.losses.values())
