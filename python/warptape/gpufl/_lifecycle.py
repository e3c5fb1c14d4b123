"""Starting and ending a session, sampling, and deep windows."""

import contextlib
import inspect
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from .. import errors
from . import _arguments, _native, _options, _upload
from ._options import BackendKind, InitOptions, ProfilingEngine

# Whether the last session samples inside scopes, which the C side must then be told of.
follows_scopes = False


def init(
    app_name: str | InitOptions | None = None,
    log_path: _arguments.Path | None = None,
    sampling_auto_start: bool | None = None,
    system_sample_rate_ms: int | None = None,
    kernel_sample_rate_ms: int | None = None,
    backend: BackendKind | str | None = None,
    enable_kernel_details: bool | None = None,
    enable_debug_output: bool | None = None,
    enable_profiling: bool | None = None,
    enable_stack_trace: bool | None = None,
    enable_source_collection: bool | None = None,
    enable_perf_scope: bool | None = None,
    profiling_engine: ProfilingEngine | str | None = None,
    config_file: _arguments.Path | None = None,
    backend_url: str | None = None,
    api_key: str | None = None,
    config_name: str | None = None,
    remote_upload: bool | None = None,
    enable_external_correlation: bool | None = None,
    enable_synchronization: bool | None = None,
    enable_memory_tracking: bool | None = None,
    enable_cuda_graphs_tracking: bool | None = None,
    *,
    remote_config: str | None = None,
    api_path: str | None = None,
    continuous_system_sampling: bool | None = None,
    enabled: bool | None = None,
    flush_logs_always: bool | None = None,
    deep_window_only: bool | None = None,
    pm_sampling_interval_us: int | None = None,
    pm_sampling_max_samples: int | None = None,
    pm_sampling_preset: str | None = None,
    pm_sampling_metrics: Sequence[str] | None = None,
    pm_sampling_scope_only: bool | None = None,
    analysis_id: str | None = None,
    pass_index: int | None = None,
    pass_count: int | None = None,
    log_layout: str | None = None,
    log_rotate_bytes: int | None = None,
    log_rotate_after_ms: int | None = None,
    log_max_spool_bytes: int | None = None,
    log_min_free_bytes: int | None = None,
) -> bool:
    """Ends any session and starts one. Returns whether it did, which needs no GPU.

    An argument left at None comes from its GPUFL_* variable, else the configuration file, else the server's
    configuration, else gpufl's default.
    A wrong argument raises an exception. Any other failure is a warning, so that the job runs on.
    """
    given = dict(locals())
    if isinstance(app_name, InitOptions):
        others = {name: value for name, value in given.items() if value is not None and name != "app_name"}
        given = _options.chosen_fields(app_name) | others
    try:
        _native.init(_options.spell(given))
    except errors.UsageError:
        raise
    except errors.Error as error:
        warnings.warn(f"gpufl.init: {error}", RuntimeWarning, stacklevel=2)
        return False
    global follows_scopes
    follows_scopes = _native.last_session().samples_in_scopes
    return _native.is_running()


def shutdown() -> None:
    """Returns once the logs are complete. It is harmless without `init`, and an exit does it too."""
    try:
        _native.call("shutdown")
    except errors.Error as error:
        warnings.warn(f"gpufl.shutdown: {error}", RuntimeWarning, stacklevel=2)


@contextlib.contextmanager
def session(*args: Any, **kwargs: Any) -> Iterator[bool]:
    """`init` with these arguments, whose result it gives, and `shutdown` at the end.

    With a `backend_url` and an `api_key`, it then uploads the logs, unless `remote_upload` has done so.
    """
    started = init(*args, **kwargs)
    ours = _native.last_session()
    try:
        yield started
    finally:
        shutdown()
        server = _server_of(inspect.signature(init).bind(*args, **kwargs).arguments)
        if started and not ours.uploads and server["backend_url"] and server["api_key"]:
            _upload.upload_logs(log_path=ours.base, session_id=ours.id, **server)


def _server_of(given: dict[str, Any]) -> dict[str, Any]:
    def chosen(name: str) -> Any:
        return given.get(name) or getattr(given.get("app_name"), name, "") or os.getenv(f"GPUFL_{name.upper()}", "")

    url = chosen("backend_url") or chosen("remote_config")
    return {"backend_url": url, "api_key": chosen("api_key"), "api_path": chosen("api_path")}


def system_start(name: str = "system") -> None:
    """Logs samples of the GPUs and the host until `system_stop`, every `system_sample_rate_ms`."""
    _native.function("system_start")(_native.encode(_arguments.text("name", name)))


def system_stop(name: str = "system") -> None:
    """Ends what `system_start` began."""
    _native.function("system_stop")(_native.encode(_arguments.text("name", name)))


def deep_window(seconds: float = 0.0, max_launches: int = 0) -> None:
    """Opens a window until either bound is reached; 0 is no bound. It does nothing while one is open.

    With `deep_window_only=True` or the engine Monitor, the GPU is traced only inside windows.
    """
    bounds = _arguments.nanoseconds("seconds", seconds), _arguments.count("max_launches", max_launches)
    _native.function("window_open")(*bounds, 0)


def deep_window_close() -> None:
    """Closes the window, if one is open."""
    _native.function("window_close")()


def deep_window_active() -> bool:
    """Whether a window is open."""
    return bool(_native.function("window_is_open")())
