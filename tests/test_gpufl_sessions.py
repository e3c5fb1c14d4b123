"""gpufl's C++ API, its options, and what its logs say."""

import json
import shlex
import shutil
import uuid

import gpufl_logs
import pytest
from gpufl_logs import CHANNELS, flat, published
from harness import kill, mapped, until

import tape

KERNEL = "blur(float*, int)"
SAMPLING = "system_sample_rate_ms=20"


@pytest.fixture
def gpufl(record, build):
    return gpufl_logs.player(record, build)


@pytest.fixture
def log(tmp_path):
    return lambda channel, live=False: flat(tmp_path / "x", channel, live)


def test_a_session_logs_its_work_and_leaves_a_tape(gpufl, log):
    run = gpufl(
        "init app_name=demo,log_path=x.log,enable_memory_tracking=true "
        "scope step '' { scope inner red { launch 2 } transfer } launch 1 sync shutdown"
    )
    assert run.stderr == ""
    for channel in CHANNELS:
        job, *_, end = log(channel).records
        assert (job["type"], job["app"], job["pid"], job["log_path"]) == ("job_start", "demo", run.process.pid, "x.log")
        assert (job["session_kind"], job["profiling_engine"]) == ("trace", "nvidia.trace")
        assert job["cuda_static_devices"][0]["multi_processor_count"] == run.rows("device")[0]["sm_count"]
        assert uuid.UUID(job["session_id"]).version == 4
        assert end["type"] == "shutdown" and log(channel).types.count("job_start") == 1

    device, scope = log("device"), log("scope")
    logged = [(row["name"], row["time_ns"], row["duration_ns"]) for row in device.rows("kernel_event")]
    assert logged == [(KERNEL, row["start_ns"], row["duration_ns"]) for row in run.rows("kernel")]
    details = device.of("kernel_detail")
    assert [detail["user_scope"] for detail in details] == [f"step|inner|{KERNEL}"] * 2 + [f"global|{KERNEL}"]
    assert (details[0]["grid"], details[0]["block"], details[0]["occupancy"]) == ("(64,2,1)", "(128,1,1)", 1)
    assert [(row["bytes"], row["copy_kind"]) for row in device.rows("memcpy_event")] == [(1024, 1)]
    (fill,) = device.of("memset_event")
    assert (fill["bytes"], fill["device_id"], fill["scope_depth"]) == (512, "0", 1)
    edges = [(row["name"], row.get("tag"), row["event_type"], row["depth"]) for row in scope.rows("scope_event")]
    assert sorted(edges) == [("inner", "red", 0, 1), ("inner", "red", 1, 1), ("step", None, 0, 0), ("step", None, 1, 0)]
    assert [row["sync_type"] for row in scope.rows("synchronization_event")] == [4]
    assert (1, 3, 4096) in [(r["memory_op"], r["memory_kind"], r["bytes"]) for r in scope.rows("memory_alloc_event")]
    assert set(log("system").types) == {"job_start", "dictionary_update", "shutdown"}


def test_switches_leave_records_out(gpufl, log):
    gpufl("init log_path=x,enable_profiling=false,enable_synchronization=false launch 1 sync shutdown")
    job = log("device").records[0]
    assert job["session_kind"] == "monitor" and "profiling_engine" not in job
    assert [row["has_details"] for row in log("device").rows("kernel_event")] == [0]
    assert not log("device").of("kernel_detail")
    assert set(log("scope").types) == {"job_start", "dictionary_update", "shutdown"}


def test_kernels_have_their_external_ids_and_stacks(gpufl, log):
    big = 2**64 - 2
    gpufl(
        f"init log_path=x,enable_stack_trace=true launch 1 push 4 {big} flush launch 1 thread {{ launch 1 }} "
        "push 3 7 launch 1 pop 4 launch 1 pop 3 launch 1 sync shutdown"
    )
    kernels = sorted(log("device").rows("kernel_event"), key=lambda row: row["corr_id"])
    ids = [(row["external_kind"], row["external_id"]) for row in kernels]
    assert ids == [(0, 0), (4, big), (0, 0), (3, 7), (3, 7), (0, 0)]
    assert "|main|" in log("device").of("kernel_detail")[0]["stack_trace"]


def test_names_are_whole_and_any_bytes_make_valid_json(gpufl, log):
    name = 'q"\\\n' + "é" * 500
    gpufl(f"init log_path=x scope '{name}' '\udcff' {{ launch 1 }} sync shutdown")
    assert {(row["name"], row["tag"]) for row in log("scope").rows("scope_event")} == {(name, "\ufffd")}
    assert log("device").of("kernel_detail")[0]["user_scope"] == f"{name}|{KERNEL}"


def test_an_exit_ends_the_session(gpufl, log):
    gpufl("init log_path=x launch 5 sync")
    assert len(log("device").rows("kernel_event")) == 5 and log("device").types[-1] == "shutdown"


def test_a_short_session_is_logged_though_another_process_clears_up_first(gpufl, log, record, tmp_path):
    """A library starts the writer that lies beside it. This one is late, and a report comes before it."""
    home = tmp_path / "home"
    home.mkdir()
    shutil.copy(record.library, home)
    program = shlex.quote(str(record.program))
    script = f'#!/bin/sh\nsleep 0.2\n{program} report x.tape >reported 2>&1\nexec {program} "$@"\n'
    (home / "warptape").write_text(script)
    (home / "warptape").chmod(0o755)
    libraries = f"{home}:{record.environment().get('LD_LIBRARY_PATH', '')}"
    gpufl("init log_path=x scope a '' { } shutdown", env={"LD_LIBRARY_PATH": libraries})
    assert (tmp_path / "reported").exists() and log("scope").types[-1] == "shutdown"


def test_logs_are_live_and_a_killed_job_has_no_shutdown(gpufl, log):
    run = gpufl("init log_path=x scope open '' { launch 5 sync wait }", wait=False)
    until(lambda: len(log("device", live=True).rows("kernel_event")) == 5, "the kernels")
    kill(run.process.pid)
    run.finish()
    assert [(row["name"], row["event_type"]) for row in log("scope").rows("scope_event")] == [("open", 0)]
    assert not any(log(channel).of("shutdown") for channel in CHANNELS)


def test_a_second_writer_uses_no_id_again(gpufl, log, record):
    run = gpufl("init log_path=x scope a '' { launch 1 } sync wait scope b '' { launch 1 } sync shutdown", wait=False)
    until(lambda: log("device", live=True).rows("kernel_event") and run.rows("kernel"), "the first kernel")
    kill(*record.writers())
    run.proceed()
    run.finish()
    assert {row["name"] for row in log("scope").rows("scope_event")} == {"a", "b"}
    assert log("device").types[-1] == "shutdown"


def test_a_second_init_ends_the_first_and_a_wrong_one_does_not(gpufl, log):
    run = gpufl("init log_path=x launch 1 init backend=Intel launch 1 init log_path=x launch 3 shutdown shutdown")
    assert run.printed("init")[1] == "backend: 'Intel' is not one of Auto, Nvidia, Amd, None"
    device = log("device")
    assert [kind for kind in device.types if kind in ("job_start", "shutdown")] == ["job_start", "shutdown"] * 2
    first, second = (job["session_id"] for job in device.of("job_start"))
    assert [row["session_id"] for row in device.rows("kernel_event")] == [first] * 2 + [second] * 3
    assert sorted(stream.count("kernel") for stream in run.streams) == [2, 3]


@pytest.mark.parametrize("mode", ["record", "watch", None])
def test_sessions_join_a_running_recording(record, build, gpufl, log, tmp_path, mode):
    # The GPU's clock is not exactly the host's.
    init = "sleep 10 init log_path=x sleep 10"
    script = f"launch 1 sync {init} launch 2 sync shutdown launch 4 sync {init} launch 8 sync"
    if mode:
        assert record(*gpufl_logs.command(build, script), mode=mode, options=["-q"]).stderr == ""
    else:
        gpufl(f"record {script}")
    device = log("device")
    first, second = (job["session_id"] for job in device.of("job_start"))
    assert [row["session_id"] for row in device.rows("kernel_event")] == [first] * 2 + [second] * 8
    assert len(device.of("shutdown")) == 2
    assert not (tmp_path / "x.tape").exists()


def test_a_forked_child_is_outside_the_session(gpufl, log, without_thread_sanitizer):
    gpufl("init log_path=x fork { scope child '' { } start s shutdown } scope parent '' { } shutdown")
    assert {row["name"] for row in log("scope").rows("scope_event")} == {"parent"}
    assert log("system").types == ["job_start", "dictionary_update", "shutdown"]


def test_sampling_covers_gpus_that_the_job_does_not_use(gpufl, log):
    run = gpufl(f"init log_path=x,profiling_engine=Monitor,sampling_auto_start=true,{SAMPLING} wait shutdown", False)
    until(lambda: len(log("system", live=True).rows("device_metric")) > 2, "samples")
    assert not any(name.startswith("libcupti") for name in mapped(run.process.pid))
    run.finish()
    system = log("system")
    assert [record["name"] for record in system.records if "name" in record] == ["sampling_start", "sampling_end"]
    assert system.records[0]["devices"][0]["total_mib"] == system.rows("device_metric")[0]["total_mib"] > 0
    assert all(0 <= row["cpu_pct_x100"] <= 10000 for row in system.rows("host_metric"))
    assert all(0 < row["ram_used_mib"] < row["ram_total_mib"] for row in system.rows("host_metric"))


@pytest.mark.parametrize("period", ["start load wait stop load", "scope load '' { wait }"])
def test_samples_are_logged_only_while_they_are_asked_for(gpufl, log, period):
    run = gpufl(f"init log_path=x,continuous_system_sampling=false,{SAMPLING} sleep 80 {period} sleep 80", False)
    until(lambda: log("system", live=True).rows("host_metric"), "a sample")
    run.finish()
    system = log("system")
    switches = [record["ts_ns"] for record in system.records if record.get("name") == "load"]
    start_ns, end_ns = switches or [row["time_ns"] for row in log("scope").rows("scope_event")]
    assert all(start_ns <= row["time_ns"] <= end_ns for row in system.rows("host_metric"))
    assert len(run.rows("host_sample")) > len(system.rows("host_metric"))


@pytest.mark.standin
def test_what_was_not_measured_is_not_zero_and_several_gpus_are_told_apart(gpufl, log):
    env = {"STANDIN_NVML_UNSUPPORTED": 1, "STANDIN_DEVICES": 2}
    run = gpufl(f"init log_path=x,sampling_auto_start=true,{SAMPLING} launch 1 sync wait", wait=False, env=env)
    until(lambda: {row["device_id"] for row in log("system", True).rows("device_metric")} == {0, 1}, "samples")
    run.finish()
    assert {row["power_mw"] for row in log("system").rows("device_metric")} == {None}
    assert not {"power_mw", "pcie_rx_bw_bps"} & set(log("system").records[0]["devices"][0])
    assert [row["device_id"] for row in log("device").rows("kernel_event")] == [0]


@pytest.mark.standin
def test_without_a_gpu_scopes_are_logged_and_no_engine_is_claimed(gpufl, log):
    run = gpufl(f"init log_path=x,{SAMPLING} scope a '' {{ }} window 0 0 active close active shutdown", standins=())
    assert run.printed("init") == ["running"] and run.printed("active") == ["1", "0"]
    assert [note["topic"] for note in run.notes] == ["no_gpu"]
    job = log("scope").records[0]
    assert job["devices"] == [] and "profiling_engine" not in job
    assert len(log("scope").rows("scope_event")) == 2
    assert "launches_covered" not in log("scope").of("deep_window_event")[0]


@pytest.mark.parametrize(
    ("arguments", "missing"),
    [
        ("config_file=absent.json", "cannot read the configuration file"),
        ("remote_upload=true,api_key=secret", "no default server"),
    ],
)
def test_what_is_asked_for_and_missing_is_said_once(gpufl, log, arguments, missing):
    run = gpufl(f"init log_path=x,{arguments} launch 1 sync shutdown")
    (note,) = run.notes
    assert missing in note["message"] and run.stderr.count(note["message"]) == 1
    assert log("device").records[0]["profiling_engine"] == "nvidia.trace" and log("device").rows("kernel_event")


def test_deep_windows_trace_a_monitored_job(gpufl, log):
    run = gpufl(
        "init log_path=x,profiling_engine=Monitor launch 1 sync window 0 0 window 0 1 active launch 2 sync close "
        "active launch 4 sync window 0 3 launch 8 sync shutdown"
    )
    assert run.printed("active") == ["1", "0"]
    windows = log("scope").of("deep_window_event")
    assert [(w["close_reason"], w["launches_covered"]) for w in windows] == [("manual", 2), ("launch_budget", 3)]
    assert len(log("device").rows("kernel_event")) == 5


def test_windows_end_by_time_and_cool_down(gpufl, log):
    run = gpufl(
        "init log_path=x window 1 0 sleep 5 active window 0 0 active", env={"GPUFL_DEEP_WINDOW_COOLDOWN_MS": 10**6}
    )
    assert run.printed("active") == ["0", "0"]
    assert [(w["close_reason"], w["duration_ns"]) for w in log("scope").of("deep_window_event")] == [
        ("deadline", 10**6)
    ]


def test_a_window_traces_no_backend_that_was_not_chosen(gpufl, log):
    run = gpufl("init log_path=x,backend=None launch 1 window 0 0 active launch 2 sync shutdown")
    assert run.printed("active") == ["1"] and not run.count("kernel") and log("scope").of("deep_window_event")


def test_variables_schedule_a_window(gpufl, log):
    env = {"GPUFL_DEEP_ARM": "window", "GPUFL_DEEP_AFTER_MS": 0, "GPUFL_DEEP_WINDOW_MAX_LAUNCHES": 3}
    gpufl("init log_path=x launch 8 sync shutdown", env=env)
    assert len(log("device").rows("kernel_event")) == 3


def test_counters_add_up_on_the_tape_within_a_session(gpufl):
    ticks = "tick tokens 2 tick tokens 0 tick tokens -1 tick 'no good' 1 tick tokens 3"
    run = gpufl(f"init log_path=earlier tick tokens 100 init log_path=x {ticks} shutdown")
    assert [(row["name"], row["last"], row["count"]) for row in run.report()["counters"]] == [("tokens", 5, 2)]


def test_benchmarks_repeat_and_a_scope_leaves_the_callers_flow_alone(gpufl, tmp_path):
    run = gpufl("init log_path=x,log_layout=session bench b 3 2 { launch 1 } bench b 1 0 { } break sync shutdown")
    assert run.printed("rounds") == ["2"]
    (folder,) = (tmp_path / "x").iterdir()
    begins = [row for row in published(folder, "scope").rows("scope_event") if row["event_type"] == 0]
    expected = [("b_warmup", 2, 0), ("b", 3, 2), ("b", 1, 0)] + [("round", 0, 0)] * 4
    assert [(row["name"], row["repeat"], row["warmup"]) for row in begins] == expected
    assert all(row["original_start_ns"] == row["time_ns"] for row in begins)
    scopes = [detail["user_scope"].split("|")[0] for detail in published(folder, "device").of("kernel_detail")]
    assert scopes == ["b_warmup"] * 2 + ["b"] * 3


@pytest.mark.parametrize(
    ("variable", "argument", "engine"),
    [
        (None, "", "SassMetrics"),
        ("Deep", "", "Deep"),
        ("Deep", ",profiling_engine=Trace", "Trace"),
        ("Deep", ",enable_profiling=false", "None"),
    ],
)
def test_arguments_override_variables_which_override_the_file(gpufl, tmp_path, variable, argument, engine):
    (tmp_path / "c.json").write_bytes(b'\xef\xbb\xbf{\r\n"profiling_engine": "SassMetrics"\r\n}\r\n')
    run = gpufl(f"init log_path=x{argument}", env={"GPUFL_CONFIG_FILE": "c.json", "GPUFL_PROFILING_ENGINE": variable})
    assert run.stream.labels["gpufl.engine"] == engine


def test_a_field_of_the_struct_overrides_the_file(gpufl, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"profiling_engine": "Deep", "log_path": "from-file"}))
    run = gpufl("init-struct c.json -1 init-struct c.json 10")
    assert run.printed("init") == ["0", "1"] and "system_sample_rate_ms: '-1' is not" in run.stderr
    (stream,) = tape.read(tmp_path / "from-file.tape")
    assert stream.labels["gpufl.engine"] == "Monitor"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "cannot read the configuration file c.json"),
        ('{\n"a": 1,\n}', "c.json is not JSON in UTF-8 (line 3"),
        ("[]", "c.json is not one JSON object"),
        ('{"system_sample_rate_ms": 0.5}', "c.json: system_sample_rate_ms: '0.5' is not a whole number"),
        ('{"sample_rate": 1}', "c.json: sample_rate: gpufl has no such option"),
    ],
)
def test_a_bad_file_is_noted_and_stops_nothing(gpufl, tmp_path, text, complaint):
    if text:
        (tmp_path / "c.json").write_text(text)
    run = gpufl("init log_path=x,config_file=c.json shutdown")
    assert run.printed("init") == ["running"] and complaint in run.stderr


def test_disabled_beats_code(gpufl, tmp_path):
    script = "init log_path=x,enabled=true scope a '' { launch 1 } start s window 0 0 active tick t 1 shutdown"
    run = gpufl(script, env={"GPUFL_DISABLED": "Yes"})
    assert run.printed("init") == ["off"] and run.printed("active") == ["0"]
    assert not list(tmp_path.glob("x*"))


def test_the_example_reports(record, build, tmp_path):
    run = record.spawn(build / "tests/gpufl/gpufl_example").finish()
    assert run.returncode == 0, run.stderr
    assert "GPU Flight Session Report" in run.stdout and "resize_warmup" in run.stdout
    assert {row.get("tag") for row in flat(tmp_path / "logs/demo", "scope").rows("scope_event")} == {None, "radius 4"}
