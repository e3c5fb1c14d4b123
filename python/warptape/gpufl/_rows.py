"""A tape's rows, under gpufl's names and in its units. What was not measured is None."""

import functools
import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tape import Tape

Row = dict[str, Any]
MIB = 1 << 20

_WORK = ("start_ns", "end_ns", "duration_ns", "duration_ms", "stream_id", "corr_id", "device_id", "user_scope")
KERNELS = (
    *("start_ns", "end_ns", "duration_ns", "duration_ms", "name", "stream_id", "corr_id", "dyn_shared_bytes"),
    *("num_regs", "has_details", "grid", "block", "static_shared_bytes", "local_bytes", "const_bytes", "occupancy"),
    *("reg_occupancy", "smem_occupancy", "warp_occupancy", "block_occupancy", "limiting_resource"),
    *("local_mem_total_bytes", "local_mem_per_thread_bytes", "user_scope", "stack_trace"),
    *("short_name", "device_id", "operator", "module", "source_file", "source_line"),
)
MEMCPY = (*_WORK, "bytes", "copy_kind", "throughput_gbps")
MEMSET = (*_WORK, "bytes")
SCOPE_EVENTS = ("ts_ns", "scope_instance_id", "name", "event_type", "depth", "tag")
DEVICE_METRICS = (
    *("ts_ns", "device_id", "gpu_util", "mem_util", "temp_c", "power_mw", "used_mib", "total_mib"),
    *("clock_sm", "clock_mem"),
)
HOST_METRICS = ("ts_ns", "cpu_pct", "ram_used_mib", "ram_total_mib")

COPY_KINDS = {"to_device": 1, "to_host": 2, "on_device": 8, "on_host": 9, "peer": 10}
_OCCUPANCIES = {
    "reg_occupancy": "registers",
    "smem_occupancy": "shared_memory",
    "warp_occupancy": "warps",
    "block_occupancy": "blocks",
}
_SHAPE = ("registers", "static_shared_bytes", "dynamic_shared_bytes", "carveout_bytes", "blocks_per_sm")


def labels(tape: "Tape") -> dict[str, str]:
    return {row["key"]: row["value"] for row in tape["label"]}


def _mib(size: int | None) -> int | None:
    return None if size is None else size // MIB


def _work(tape: "Tape", kind: str) -> Iterator[tuple[Row, Row]]:
    """Each row of the table, and what all GPU work has in gpufl."""
    # A name may hold the slash that the table's paths are joined by.
    paths = {"/".join(scope["path"]): "|".join(scope["path"]) for scope in tape.report["scopes"]}
    for row in tape[kind]:
        start, duration, scope = row["start_ns"], row["duration_ns"], row["scope"]
        work = {
            "start_ns": start,
            "end_ns": None if duration is None else start + duration,
            "duration_ns": duration,
            "duration_ms": None if duration is None else duration / 1e6,
            "stream_id": row["stream"],
            "corr_id": row["correlation"],
            "device_id": row["device"],
            "user_scope": paths.get(scope, scope or "global"),
        }
        yield row, work


def _frame_name(frame: str) -> str:
    """Of "function (module+0xoffset)": the function, or without a symbol its place."""
    function, _, place = frame.rpartition(" (")
    return os.path.basename(place.removesuffix(")")) if function == "(unknown)" else function or frame


def _stacks(tape: "Tape") -> dict[int, str]:
    """By correlation: the functions, outermost first."""

    @functools.cache
    def joined(stack: str) -> str:
        return "|".join(map(_frame_name, reversed(stack.splitlines())))

    calls = tape.table("call", columns=["correlation", "stack"])
    return {call["correlation"]: joined(call["stack"]) for call in calls if call["stack"]}


@functools.lru_cache(maxsize=4096)
def _dimensions(x: int | None = None, y: int | None = None, z: int | None = None) -> str | None:
    return None if x is None else f"({x},{y},{z})"


def _occupancies(tape: "Tape") -> dict[tuple[object, ...], Row]:
    """By all that decides them."""
    shapes = (shape for kernel in tape.report["kernels"] for shape in kernel.get("shapes", ()))
    return {
        (_dimensions(*shape["block"]), *map(shape.get, _SHAPE)): {
            column: shape["occupancy_by"][key] for column, key in _OCCUPANCIES.items()
        }
        for shape in shapes
        if "occupancy_by" in shape
    }


def kernels(tape: "Tape") -> Iterator[Row]:
    stacks, occupancies = _stacks(tape), _occupancies(tape)
    # So that equal texts are one object.
    user_scope = functools.cache("{}|{}".format)
    for row, work in _work(tape, "kernel"):
        block = _dimensions(row["block_x"], row["block_y"], row["block_z"])
        yield {
            **work,
            **occupancies.get((block, *map(row.get, _SHAPE)), {}),
            **{key: row[key] for key in ("name", "operator", "module", "source_file", "source_line", "local_bytes")},
            "short_name": row["short_name"],
            "dyn_shared_bytes": row["dynamic_shared_bytes"],
            "static_shared_bytes": row["static_shared_bytes"],
            "local_mem_per_thread_bytes": row["local_bytes"],
            "num_regs": row["registers"],
            "has_details": block is not None,
            "grid": _dimensions(row["grid_x"], row["grid_y"], row["grid_z"]),
            "block": block,
            "occupancy": row["theoretical_occupancy"],
            "limiting_resource": "shared_mem" if row["limiter"] == "shared_memory" else row["limiter"],
            "user_scope": user_scope(work["user_scope"], row["name"]),
            "stack_trace": stacks.get(row["correlation"], ""),
        }


def memcpy(tape: "Tape") -> Iterator[Row]:
    for row, work in _work(tape, "copy"):
        size, duration = row["bytes"], row["duration_ns"]
        throughput = size / duration if size is not None and duration else None
        yield work | {"bytes": size, "copy_kind": COPY_KINDS.get(row["direction"], 0), "throughput_gbps": throughput}


def memset(tape: "Tape") -> Iterator[Row]:
    for row, work in _work(tape, "memset"):
        yield work | {"bytes": row["bytes"]}


def scope_events(tape: "Tape") -> Iterator[Row]:
    ranges = sorted(tape["range"], key=lambda row: (row["start_ns"], row["depth"]))
    for number, row in enumerate(ranges, 1):
        scope = {"scope_instance_id": number, "name": row["name"], "depth": row["depth"], "tag": row["tag"] or ""}
        yield scope | {"ts_ns": row["start_ns"], "event_type": 0}
        if row["duration_ns"] is not None:
            yield scope | {"ts_ns": row["start_ns"] + row["duration_ns"], "event_type": 1}


def device_metrics(tape: "Tape") -> Iterator[Row]:
    sizes = {row["device"]: row["memory_bytes"] for row in tape["device"]}
    for row in tape["gpu_sample"]:
        yield {
            "ts_ns": row["time_ns"],
            "device_id": row["device"],
            "gpu_util": row["utilization_percent"],
            "mem_util": row["memory_utilization_percent"],
            "temp_c": row["temperature_c"],
            "power_mw": row["power_mw"],
            "used_mib": _mib(row["memory_used_bytes"]),
            "total_mib": _mib(sizes.get(row["device"])),
            "clock_sm": row["sm_clock_mhz"],
            "clock_mem": row["memory_clock_mhz"],
        }


def _cpu_percent(before: Row | None, row: Row) -> float | None:
    """The tape has running totals."""
    totals = [each[key] for each in (before or row, row) for key in ("host_busy_ns", "host_total_ns")]
    if None in totals or totals[3] <= totals[1]:
        return None
    return float(round(100 * (totals[2] - totals[0]) / (totals[3] - totals[1]), 2))


def host_metrics(tape: "Tape") -> Iterator[Row]:
    label = labels(tape).get("gpufl.host_memory_bytes") or ""
    total = int(label) if label.isdecimal() else None
    samples = sorted(tape["host_sample"], key=lambda row: row["time_ns"])
    for before, row in zip(itertools.chain([None], samples), samples, strict=False):
        available = row["host_available_bytes"]
        yield {
            "ts_ns": row["time_ns"],
            "cpu_pct": _cpu_percent(before, row),
            "ram_used_mib": None if total is None or available is None else _mib(total - available),
            "ram_total_mib": _mib(total),
        }


def static_devices(tape: "Tape") -> list[Row]:
    """As in gpufl's `job_start`, without the keys that were not measured."""
    devices = {
        row["device"]: {
            "id": row["device"],
            **{key: row[key] for key in ("name", "uuid", "compute_major", "compute_minor", "warp_size")},
            "l2_cache_size_bytes": row["l2_bytes"],
            "multi_processor_count": row["sm_count"],
        }
        for row in tape["device"]
    }
    return [{key: value for key, value in devices[number].items() if value is not None} for number in sorted(devices)]
