"""What was measured inside kernels, as rows under gpufl's names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ._rows import Row

if TYPE_CHECKING:
    from ..tape import Tape

_SASS_METRICS = {
    "smsp__sass_inst_executed": "executions",
    "smsp__sass_thread_inst_executed": "active_threads",
    "smsp__sass_sectors_mem_global": "global_sectors",
    "smsp__sass_sectors_mem_global_ideal": "ideal_global_sectors",
}
_COUNTERS = {
    "sm_throughput_pct": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1_hit_rate_pct": "l1tex__t_sector_hit_rate.pct",
    "l2_hit_rate_pct": "lts__t_sector_hit_rate.pct",
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "tensor_active_pct": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active",
}
PROFILE_SAMPLES = (
    *("type", "ts_ns", "corr_id", "device_id", "function_name", "pc_offset", "metric_name", "metric_value"),
    *("stall_reason", "sample_kind", "scope_name", "reason_name", "sample_count"),
)
COUNTERS = ("name", "start_ns", "end_ns", "device_id", *_COUNTERS, "user_scope")
PM_SAMPLES = ("type", "ts_ns", "device_id", "metric_id", "metric_name", "value", "scope_name")


def _place(row: Row) -> Row:
    return {
        "type": "profile_sample",
        "ts_ns": row["time_ns"],
        "function_name": row["function"],
        "pc_offset": row["offset"],
    }


def profile_samples(tape: "Tape") -> Iterator[Row]:
    """Without the PC samples of replays, which are taken at another rate."""
    for row in tape["pc_sample"]:
        if row["samples"] and not row["measurement"]:
            yield _place(row) | {
                "sample_kind": "pc_sampling",
                "device_id": row["device"],
                "metric_name": f"smsp__pcsamp_warps_issue_stalled_{row['reason']}",
                "reason_name": row["reason"],
                **dict.fromkeys(("metric_value", "sample_count"), row["samples"]),
            }
    for row in tape["instruction"]:
        for name, column in _SASS_METRICS.items():
            if row[column]:
                yield _place(row) | {"sample_kind": "sass_metric", "metric_name": name, "metric_value": row[column]}


def counters(tape: "Tape") -> Iterator[Row]:
    values: defaultdict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    for row in tape["metric"]:
        values[row["process_index"], row["measurement"]][row["name"]] = row["value"]
    for row in tape["measurement"]:
        if own := values.get((row["process_index"], row["measurement"])):
            yield {
                "name": row["range"] or row["name"],
                "start_ns": row["start_ns"],
                "end_ns": row["start_ns"] + row["duration_ns"],
                "device_id": row["device"],
                "user_scope": (row["scope"] or "global").replace("/", "|"),
                **{column: own.get(name) for column, name in _COUNTERS.items()},
            }


def pm_samples(tape: "Tape") -> Iterator[Row]:
    for row in tape["pm_sample"]:
        yield {
            "type": "pm_sample",
            "ts_ns": row["start_ns"],
            "device_id": row["device"],
            "metric_name": row["name"],
            "value": row["value"],
        }
