"""A tape's rows, under gpufl's names and in its units. What was not measured is None."""

import functools
import itertools
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tape import Tape

Row = dict[str, Any]
# A piece of GPU work: its start, duration and correlation, and the rest, which is one object for all that are alike.
Work = tuple[int, int | None, int | None, Row]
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
_GRID, _BLOCK = ("grid_x", "grid_y", "grid_z"), ("block_x", "block_y", "block_z")
_KEPT = ("name", "short_name", "static_shared_bytes", "local_bytes", "operator", "module", "source_file", "source_line")


def labels(tape: "Tape") -> dict[str, str]:
    return {row["key"]: row["value"] for row in tape["label"]}


def _mib(size: int | None) -> int | None:
    return None if size is None else size // MIB


def _work(
    tape: "Tape", kind: str, columns: Sequence[str], describe: Callable[[Row, str], Row], stacks: Mapping[int, str]
) -> Iterator[Work]:
    """`describe` takes a row with those columns, and its scope. A job repeats itself, so it is seldom called."""
    # A name may hold the slash that the table's paths are joined by.
    paths = {"/".join(scope["path"]): "|".join(scope["path"]) for scope in tape.report["scopes"]}
    shared = tuple(dict.fromkeys(("stream", "device", "scope", *columns)))
    pick = operator.itemgetter(*shared)
    known: dict[object, Row] = {}
    for row in tape.table(kind, columns=["start_ns", "duration_ns", "correlation", *shared]):
        stack = stacks.get(row["correlation"], "")
        if (rest := known.get(key := (pick(row), stack))) is None:
            rest = known[key] = describe(row, paths.get(row["scope"], row["scope"] or "global"))
            rest |= {"stream_id": row["stream"], "device_id": row["device"], "stack_trace": stack}
        yield row["start_ns"], row["duration_ns"], row["correlation"], rest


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


def kernels(tape: "Tape") -> Iterator[Work]:
    occupancies = _occupancies(tape)

    def describe(row: Row, scope: str) -> Row:
        block = _dimensions(*map(row.get, _BLOCK))
        return {
            **occupancies.get((block, *map(row.get, _SHAPE)), {}),
            **{key: row[key] for key in _KEPT},
            "dyn_shared_bytes": row["dynamic_shared_bytes"],
            "local_mem_per_thread_bytes": row["local_bytes"],
            "num_regs": row["registers"],
            "has_details": block is not None,
            "grid": _dimensions(*map(row.get, _GRID)),
            "block": block,
            "occupancy": row["theoretical_occupancy"],
            "limiting_resource": "shared_mem" if row["limiter"] == "shared_memory" else row["limiter"],
            "user_scope": f"{scope}|{row['name']}",
        }

    columns = (*_KEPT, *_SHAPE, *_GRID, *_BLOCK, "theoretical_occupancy", "limiter")
    return _work(tape, "kernel", columns, describe, _stacks(tape))


def memcpy(tape: "Tape") -> Iterator[Work]:
    def describe(row: Row, scope: str) -> Row:
        return {"user_scope": scope, "bytes": row["bytes"], "copy_kind": COPY_KINDS.get(row["direction"], 0)}

    return _work(tape, "copy", ("bytes", "direction"), describe, {})


def memset(tape: "Tape") -> Iterator[Work]:
    return _work(tape, "memset", ("bytes",), lambda row, scope: {"user_scope": scope, "bytes": row["bytes"]}, {})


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
        if row["device"] is not None
    }
    return [{key: value for key, value in devices[number].items() if value is not None} for number in sorted(devices)]
