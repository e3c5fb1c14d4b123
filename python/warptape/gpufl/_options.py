"""The options of `init`, and how each is spelled for the C side, which knows what they mean."""

import dataclasses
import enum
from collections.abc import Callable, Iterable, Mapping

from . import _arguments


class BackendKind(enum.Enum):
    """`None` is a keyword: use `None_`, or `getattr(BackendKind, "None")`."""

    Auto = 0
    Nvidia = 1
    Amd = 2
    vars()["None"] = 3
    None_ = 3


class ProfilingEngine(enum.Enum):
    """`None` is a keyword: use `None_`, or `getattr(ProfilingEngine, "None")`."""

    vars()["None"] = 0
    None_ = 0
    PcSampling = 1
    SassMetrics = 2
    RangeProfiler = 3
    PcSamplingWithSass = 4
    Monitor = 5
    Trace = 6
    PmSampling = 7
    RangeProfilerKernelReplay = 8
    Deep = 9


@dataclasses.dataclass
class InitOptions:
    """For `init(options)`. A field counts as chosen once it differs from its default, as in C++."""

    app_name: str = "gpufl"
    log_path: _arguments.Path = ""
    sampling_auto_start: bool = False
    system_sample_rate_ms: int = 0
    kernel_sample_rate_ms: int = 0
    backend: BackendKind = BackendKind.Auto
    enable_kernel_details: bool = False
    enable_debug_output: bool = False
    enable_stack_trace: bool = False
    enable_source_collection: bool = True
    profiling_engine: ProfilingEngine = ProfilingEngine.PcSampling
    config_file: _arguments.Path = ""
    backend_url: str = ""
    api_key: str = dataclasses.field(default="", repr=False)
    api_path: str = ""
    config_name: str = ""
    remote_config: str = ""
    remote_upload: bool = False
    enable_external_correlation: bool = True
    enable_synchronization: bool = True
    enable_memory_tracking: bool = False
    enable_cuda_graphs_tracking: bool = False
    continuous_system_sampling: bool = False
    enabled: bool = True
    flush_logs_always: bool = False
    deep_window_only: bool = False
    pm_sampling_interval_us: int = 100
    pm_sampling_max_samples: int = 4096
    pm_sampling_preset: str = "overview"
    pm_sampling_metrics: list[str] = dataclasses.field(default_factory=list)
    pm_sampling_scope_only: bool = True


def chosen_fields(options: InitOptions) -> dict[str, object]:
    """With any attribute that is no field, so that a misspelled one is refused."""
    defaults = vars(InitOptions())
    return {name: value for name, value in vars(options).items() if name not in defaults or value != defaults[name]}


_Speller = Callable[[str, object], str]


def _spell_flag(name: str, value: object) -> str:
    return "true" if _arguments.flag(name, value) else "false"


def _spell_integer(name: str, value: object) -> str:
    return str(_arguments.integer(name, value))


def _spell_list(name: str, value: object) -> str:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise _arguments.wrong_type(name, "a list of str", value)
    return ",".join(_arguments.text(f"each of {name}", item) for item in value)


def _member_speller(kind: type[enum.Enum]) -> _Speller:
    def spell_member(name: str, value: object) -> str:
        if not isinstance(value, kind | str):
            raise _arguments.wrong_type(name, f"a {kind.__name__}", value)
        return value.name if isinstance(value, kind) else _arguments.text(name, value)

    return spell_member


_BY_TYPE: dict[object, _Speller] = {
    str: _arguments.text,
    _arguments.Path: _arguments.path,
    bool: _spell_flag,
    int: _spell_integer,
    list[str]: _spell_list,
    BackendKind: _member_speller(BackendKind),
    ProfilingEngine: _member_speller(ProfilingEngine),
}
_TYPES: dict[str, object] = {
    **{field.name: field.type for field in dataclasses.fields(InitOptions)},
    **dict.fromkeys(("enable_profiling", "enable_perf_scope"), bool),
    **dict.fromkeys(("analysis_id", "log_layout"), str),
    **dict.fromkeys(("pass_index", "pass_count", "log_rotate_bytes", "log_rotate_after_ms"), int),
    **dict.fromkeys(("log_max_spool_bytes", "log_min_free_bytes"), int),
}


def spell(options: Mapping[str, object]) -> dict[str, str]:
    """The options that were chosen. In gpufl an empty text chooses nothing, and leaves room for a variable."""
    if unknown := options.keys() - _TYPES.keys():
        raise TypeError(f"gpufl has no option {min(unknown)!r}")
    spelled = {name: _BY_TYPE[_TYPES[name]](name, value) for name, value in options.items() if value is not None}
    return {name: text for name, text in spelled.items() if text}
