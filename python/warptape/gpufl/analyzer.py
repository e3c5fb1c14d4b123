"""One session's tables and printed summaries. The tables need pandas, and nothing else here does."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arguments, _console, _frames, _native, _rows, _sessions, _views

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tape import Tape

__all__ = ["GpuFlightSession"]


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
        """Despite its name, gpufl's table of profile samples."""
        return self._table("scopes")

    @cached_property
    def perf(self) -> "DataFrame":
        """The hardware counters of each scope or launch that was measured."""
        return self._table("perf")

    @cached_property
    def pm_samples(self) -> "DataFrame":
        return self._table("pm_samples")

    def _print(self, lines: list[str]) -> None:
        self.console.print("\n".join(lines) + "\n", markup=False, emoji=False, highlight=False, soft_wrap=True)

    def _report(self, top_n: int) -> str:
        arguments = _native.encode(self._found.logs), _native.encode(self._found.id)
        return _native.call_for_bytes("report", *arguments, _arguments.count("top_n", top_n, least=1)).decode(
            errors="replace"
        )

    def _print_part(self, top_n: int, section: str, blocks: str, what: str, engine: str) -> None:
        lines = _views.part_of_report(self._report(top_n), section, blocks)
        self._print(lines or _views.no_samples(self.tape, what, engine))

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
        """Prints the PC samples by reason, and by kernel with each one's main reasons."""
        self._print_part(top_n, "Profile / SASS Analysis", "Stalls", "stall samples", "PcSampling")

    def inspect_profile_samples(self, top_n: int = 10) -> None:
        """Prints those, each function's SASS metrics, and what to change."""
        self._print_part(top_n, "Profile / SASS Analysis", "", "profile samples", "PcSampling or SassMetrics")

    def inspect_perf_metrics(self, top_n: int = 10) -> None:
        """Prints the means of the hardware counters, by scope and by kernel."""
        self._print_part(top_n, "Range Profiler Counters", "", "counter samples", "RangeProfiler")

    def inspect_pm_sampling(self, top_n: int = 10) -> None:
        """Prints each sampled metric's mean and peak."""
        self._print_part(top_n, "PM Sampling Summary", "", "PM samples", "PmSampling")
