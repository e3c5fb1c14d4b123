"""One session's tables and printed summaries. The tables need pandas, and nothing else here does."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arguments, _console, _frames, _rows, _sessions, _views

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tape import Tape

__all__ = ["GpuFlightSession"]

_SAMPLES = (
    *("type", "ts_ns", "corr_id", "device_id", "function_name", "pc_offset", "metric_name", "metric_value"),
    *("stall_reason", "sample_kind", "scope_name", "reason_name", "sample_count"),
)
_COUNTERS = (
    *("name", "start_ns", "end_ns", "device_id", "sm_throughput_pct", "l1_hit_rate_pct", "l2_hit_rate_pct"),
    *("dram_read_bytes", "dram_write_bytes", "tensor_active_pct", "user_scope"),
)
_PM_SAMPLES = ("type", "ts_ns", "device_id", "metric_id", "metric_name", "value", "scope_name")


class GpuFlightSession:
    """The session `session_id`, or else the latest, of the logs that `log_path=LOG_DIR/LOG_PREFIX` wrote.

    With the default prefix, any logs in the folder will do. All rotated files are read, whatever `load_all_rotated`
    says. Each table is read at its first use, and is sorted by time. `tape` is the session as `warptape.open` gives it.
    """

    def __init__(
        self,
        log_dir: _arguments.Path,
        session_id: str | None = None,
        log_prefix: str = _sessions.DEFAULT_PREFIX,
        max_stack_depth: int = 5,
        load_all_rotated: bool = False,
    ) -> None:
        self.max_stack_depth = _arguments.count("max_stack_depth", max_stack_depth)
        self.load_all_rotated = _arguments.flag("load_all_rotated", load_all_rotated)
        self._found, self._among = _sessions.choose(log_dir, log_prefix, session_id)
        self.log_dir = Path(log_dir)
        self.session_id, self.app_name = self._found.id, self._found.app

    @cached_property
    def tape(self) -> "Tape":
        return self._found.open()

    @cached_property
    def console(self) -> Any:
        """What the methods print to: rich's console if that is installed. It can be replaced."""
        return _console.create()

    @cached_property
    def static_devices(self) -> list[dict[str, Any]]:
        return _rows.static_devices(self.tape)

    @cached_property
    def session_start_ns(self) -> int | None:
        return self._found.start_ns

    @cached_property
    def session_end_ns(self) -> int | None:
        """None if the session is still running, or was cut short."""
        return self.tape.report.get("end_ns") if self.tape.report["complete"] else None

    def _table(self, name: str) -> "DataFrame":
        table = _frames.table(self.tape, name)
        table.insert(0, "session_id", self.session_id)
        return table

    @cached_property
    def kernels(self) -> "DataFrame":
        return self._table("kernels")

    @cached_property
    def memcpy(self) -> "DataFrame":
        return self._table("memcpy")

    @cached_property
    def memset(self) -> "DataFrame":
        return self._table("memset")

    @cached_property
    def scope_events(self) -> "DataFrame":
        """A row with `event_type` 0 where a scope or an NVTX range begins, and one with 1 where it ends."""
        return self._table("scope_events")

    @cached_property
    def device_metrics(self) -> "DataFrame":
        return self._table("device_metrics")

    @cached_property
    def host_metrics(self) -> "DataFrame":
        return self._table("host_metrics")

    @cached_property
    def system(self) -> "DataFrame":
        """The rows of `device_metrics` and `host_metrics` together."""
        return _frames.together([self.device_metrics, self.host_metrics])

    @cached_property
    def scopes(self) -> "DataFrame":
        """Despite its name, gpufl's table of profile samples. It is empty: see `inspect_profile_samples`."""
        return _frames.frame((), ("session_id", *_SAMPLES))

    @cached_property
    def perf(self) -> "DataFrame":
        """Empty: see `inspect_perf_metrics`."""
        return _frames.frame((), ("session_id", *_COUNTERS))

    @cached_property
    def pm_samples(self) -> "DataFrame":
        """Empty: see `inspect_pm_sampling`."""
        return _frames.frame((), ("session_id", *_PM_SAMPLES))

    def _print(self, lines: list[str]) -> None:
        self.console.print("\n".join(lines) + "\n", markup=False, emoji=False, highlight=False, soft_wrap=True)

    def _print_no_samples(self, top_n: int, what: str, engine: str) -> None:
        _arguments.count("top_n", top_n, least=1)
        self._print(_views.no_samples(what, engine, _rows.labels(self.tape).get("gpufl.engine")))

    def print_summary(self) -> None:
        """Prints duration, kernels, scopes, each GPU's samples, and what is missing."""
        self._print(_views.summary(self.tape, self._found, self._among))

    def inspect_hotspots(self, top_n: int = 5, max_stack_depth: int | None = None) -> None:
        """Prints the kernels with the most time, by name and the innermost frames of their stack."""
        depth = _arguments.count(
            "max_stack_depth", self.max_stack_depth if max_stack_depth is None else max_stack_depth
        )
        self._print(_views.hotspots(self.tape, _arguments.count("top_n", top_n, least=1), depth))

    def inspect_scopes(self) -> None:
        """Prints the tree of scopes, with the wall time and the GPU time of each."""
        self._print(_views.scopes(self.tape))

    def inspect_stalls(self, top_n: int = 10) -> None:
        """Prints that there are no stall samples, and why."""
        self._print_no_samples(top_n, "stall samples", "PcSampling")

    def inspect_profile_samples(self, top_n: int = 10) -> None:
        """Prints that there are no profile samples, and why."""
        self._print_no_samples(top_n, "profile samples", "PcSampling or SassMetrics")

    def inspect_perf_metrics(self, top_n: int = 10) -> None:
        """Prints that there are no hardware counters, and why."""
        self._print_no_samples(top_n, "counter samples", "RangeProfiler")

    def inspect_pm_sampling(self, top_n: int = 10) -> None:
        """Prints that there are no PM samples, and why."""
        self._print_no_samples(top_n, "PM samples", "PmSampling")
