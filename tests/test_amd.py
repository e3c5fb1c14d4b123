"""`watch` on HIP, and telemetry through ROCm SMI, on the stand-ins of tests/amd."""

import json
import os
import re
import signal
import time

import gpufl_logs
import pytest
from checks import incidents, launches, only_note, operations, pick
from harness import until
from monitors import Monitor

import tape

pytestmark = pytest.mark.standin
AMD = ("hip", "smi")
NO_TIMING = "kernel timing is not available on AMD GPUs"
SCALE = "_Z5scalePf"
LOST = 2  # a `gpu_event`


@pytest.fixture
def start(build, record):
    """`start("scene...", rocm=6, program="linked")` runs the HIP program under a launcher, and returns at once."""
    if not (build / "tests/amd/hip_linked").exists():
        pytest.skip("built without AMD's headers")

    def run(scenes, rocm=6, program="linked", env=None, mode="watch", standins=AMD, **how):
        command = (build / f"tests/amd/hip_{program}", *scenes.split())
        return record.start(*command, mode=mode, standins=standins, env={"STANDIN_ROCM": rocm} | (env or {}), **how)

    return run


@pytest.fixture
def play_hip(start):
    def run(scenes, status=0, **how):
        job = start(scenes, **how).finish()
        assert job.returncode == status, job.stderr
        return job

    return run


def text(run, command):
    return " ".join(run.recorder.warptape(command, run.path).stdout.split())


@pytest.mark.parametrize(("rocm", "program"), [(5, "linked"), (6, "late"), (7, "linked")])
def test_each_form_of_call_is_read(play_hip, rocm, program):
    run = play_hip("calls", rocm=rocm, program=program)
    assert (run.notes, run.stream.labels["hip"]) == ([], f"{rocm}.2")
    rows = operations(run, "launch")
    own = rows[0]["stream"]
    assert [(row["function"], row["shape"]["name"], row["stream"] == own) for row in rows] == [
        ("hipLaunchKernel", SCALE, True),
        ("hipExtLaunchKernel", SCALE, True),
        ("hipLaunchCooperativeKernel", SCALE, True),
        ("hipLaunchByPtr", SCALE, True),
        ("hipLaunchKernelExC", SCALE, True),
        ("hipExtLaunchMultiKernelMultiDevice", SCALE, True),
        ("hipExtModuleLaunchKernel", "gemm", True),
        ("hipDrvLaunchKernelEx", "gemm", True),
        ("hipModuleLaunchKernel", "softmax", True),
        ("hipLaunchKernel_spt", SCALE, False),
    ]
    sides = [f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"]
    assert set(pick(pick(rows, "shape"), *sides, "dynamic_shared_bytes")) == {(2, 3, 4, 5, 6, 7, 8)}
    moves = operations(run, "copy", "memset")
    assert [(r["function"], r["bytes"], tape.DIRECTIONS[r["direction"] or 0], r["stream"] == own) for r in moves] == [
        ("hipMemcpy", 11, "to_device", False),
        ("hipMemcpyAsync", 12, "unknown", True),
        ("hipMemcpyWithStream", 13, "to_host", True),
        ("hipMemcpyHtoDAsync", 14, "to_device", True),
        ("hipMemcpyDtoH", 15, "to_host", False),
        ("hipMemcpyPeerAsync", 16, "peer", True),
        ("hipMemcpyToSymbolAsync", 17, "on_device", True),
        ("hipMemcpy2DAsync", 3 * 5, "on_host", True),
        ("hipMemcpy2DToArrayAsync", 3 * 7, "to_device", True),
        ("hipMemcpyParam2DAsync", 3 * 11, "to_host", True),
        ("hipMemcpy3DAsync", 3 * 5 * 7, "to_host", True),
        ("hipDrvMemcpy3DAsync", 3 * 5 * 11, "to_device", True),
        ("hipMemset", 18, "unknown", False),
        ("hipMemsetD32Async", 4 * 19, "unknown", True),
        ("hipMemset2DAsync", 3 * 13, "unknown", True),
        ("hipMemset3DAsync", 3 * 3 * 7, "unknown", True),
    ]
    taken = operations(run, "allocate")
    assert [(row["bytes"], tape.MEMORIES[row["memory"]]) for row in taken] == [
        *((1001, "device"), (1002, "device"), (1003, "pinned"), (1004, "managed")),
        *((256 * 3, "device"), (256 * 3 * 5, "device")),
    ]
    assert pick(operations(run, "free"), "address") == pick(taken[:3], "address")
    assert set(pick(operations(run, "memset"), "address")) == {taken[0]["address"]}
    waits = operations(run, "stream_wait", "sync")
    assert pick(waits, "function", "awaited_stream") == [
        *(("hipStreamWaitEvent", own), ("hipEventSynchronize", own), ("hipStreamSynchronize", own)),
        ("hipDeviceSynchronize", None),
    ]
    assert waits[0]["awaited_sequence"] == moves[-1]["sequence"]


@pytest.mark.parametrize("rocm", [5, 6])
def test_a_graphs_kernels_count_at_each_replay(play_hip, rocm):
    run = play_hip("graph", rocm=rocm)
    assert pick(operations(run, "launch"), "captured") == [0, 1, 1, 1]
    assert pick(operations(run, "graph_launch"), "kernels") == [4, 4]
    assert pick(run.rows("graph_kernel"), "name", "count") == [(SCALE, 3), ("gemm", 1), (SCALE, 4)]
    page = text(run, "report")
    assert "3 launches set 9 kernels running" in page
    assert NO_TIMING in page and "ctl" not in page


@pytest.mark.parametrize("rocm", [6, 7])
def test_the_program_hears_of_its_own_failures_and_of_none_of_ours(play_hip, rocm):
    run = play_hip("failures", rocm=rocm, env={"STANDIN_NO_WRITES": 1})
    errors = [f"hipError{name}" for name in ("InvalidConfiguration", "InvalidDeviceFunction", "InvalidDevice")]
    assert run.printed("error") == [*errors, "hipErrorOutOfMemory"]
    failed = [row for row in run.rows("operation") if row["result"]]
    assert pick(failed, "error") == run.printed("error")
    assert pick(pick(failed[:2], "shape"), "name") == ["hang", None]
    assert pick(run.notes, "topic") == ["checkpoints"]
    shortage = run.last()["processes"][0]["out_of_memory"]
    assert (shortage["bytes"], shortage["held_bytes"]) == (1 << 40, 1 << 20)  # the reset freed a GiB


def test_a_stall_names_its_suspects(start):
    job = start("stall", options=["--stall", "500ms"], program="late")
    until(lambda: incidents(job, "stall"), "the stall")
    result = job.last()
    (process,) = result["processes"]
    (stream,) = process["streams"]
    assert (result["verdict"], process["stall"]["function"]) == ("hang", "hipStreamSynchronize")
    assert (stream["device"], stream["finished"], job.printed("device")) == (1, 64, ["0"])
    assert pick(stream["suspects"], "name") == ["scale(float*)"] * 6 + ["hang"] + ["scale(float*)"] * 2
    os.kill(process["pid"], signal.SIGKILL)
    job.finish()


def test_a_fault(play_hip):
    page = text(play_hip("crash", status=3), "last")
    assert "got hipErrorIllegalAddress from one of 4 launches (scale, fault)" in page
    assert "rocgdb" in page


def test_windows_are_refused_and_pauses_work(start):
    job = start("work wait work wait work", options=["--quiet"])
    job.expect("waiting")
    refused = job.ctl("trace")
    assert refused.returncode == 1 and NO_TIMING in refused.stdout
    assert job.ctl("pause").returncode == 0
    job.proceed()
    job.expect("waiting", 2)
    assert job.ctl("resume").returncode == 0
    assert (job.finish().returncode, len(launches(job))) == (0, 200)


def test_record_and_doctor_say_what_is_not_available(play_hip, record):
    run = play_hip("work", mode="record", options=["--quiet"])
    assert NO_TIMING + "; `warptape watch`" in only_note(run, "nothing_attached")
    env = {"LD_LIBRARY_PATH": record.environment(standins=AMD)["LD_LIBRARY_PATH"]}
    result = json.loads(record.warptape("doctor", "--json", env=env).stdout)
    assert result["supports_amd"]
    assert f"sees 2 GPUs; {NO_TIMING}" in result["checks"]["amd"]["found"]


@pytest.mark.parametrize(
    ("scenes", "first", "other"), [("work cuda work", "HIP", "CUDA"), ("count cuda work", "CUDA", "HIP")]
)
def test_one_runtime_is_watched(play_hip, scenes, first, other):
    run = play_hip(scenes, standins=(*AMD, "cuda", "nvml"), options=["--quiet"])
    message = only_note(run, "runtime")
    assert message.startswith(f"{other} calls are not being logged") and f"{first} started first" in message
    assert len(launches(run)) == (200 if first == "HIP" else 0)


@pytest.mark.usefixtures("start")
def test_hip_comes_in_behind_a_python_library(python, build):
    script = f"""
        import ctypes
        ctypes.CDLL({str(build / "tests/amd/libhip_scenes.so")!r}).play_scene(b"work")
    """
    assert launches(python(script, mode="watch", standins=AMD)) == [(SCALE, ())] * 100


def test_a_lookup_does_not_wait_for_a_thread_that_lists_libraries(python):
    script = """
        import ctypes, threading
        libc, inside, done = ctypes.CDLL("libc.so.6"), threading.Event(), threading.Event()

        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
        def visit(*_):
            inside.set()
            return done.wait()

        threading.Thread(target=libc.dl_iterate_phdr, args=(visit, None)).start()
        inside.wait()
        found = hasattr(libc, "getppid"), hasattr(libc, "absent")
        done.set()
        print("found", *found)
    """
    assert python(script, mode="watch", standins=()).printed("found") == ["True False"]


GAUGES = ("utilization_percent", "memory_utilization_percent", "memory_used_bytes", "power_mw", "power_limit_mw")
GAUGES += ("temperature_c", "sm_clock_mhz", "memory_clock_mhz", "throttle")


def test_a_jobs_gpu_is_found_by_its_address_and_its_fault_is_told(start):
    job = start("work wait")
    until(lambda: job.rows("gpu_sample") and job.rows("gpu_event"), "telemetry")
    assert pick(job.rows("device"), "uuid", "sm_count", "warp_size", "l2_bytes", "compute_major") == [
        ("AMD-0001:c1:00.0", 104, 64, None, None),
        ("AMD-0000:03:00.0", 105, 64, None, None),
    ]
    os.kill(int(job.stream.labels["pid"]), signal.SIGKILL)
    assert set(pick(job.finish().rows("gpu_sample"), "device", *GAUGES)) == {
        (0, 91, None, 2 << 30, 600_000, 750_000, 71, 1700, None, None)
    }
    assert pick([job.last()["processes"][0]["gpu_event"]], "device", "event") == [(0, "fault")]
    assert "reported a memory fault" in text(job, "last")


def metrics(page):
    """Each GPU metric, by the number of the GPU followed by any pid or event."""
    found = {}
    for name, labels, value in re.findall(r"^warptape_gpu_(\w+)\{(.*)\} (\S+)$", page, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="(.*?)"', labels))
        found.setdefault(name, {})[labels["gpu"] + labels.get("pid", "") + labels.get("event", "")] = float(value)
    return found


@pytest.mark.usefixtures("start")
@pytest.mark.parametrize("rocm", [5, 7])
def test_the_monitor_has_each_figure_in_its_unit_or_not_at_all(record, rocm):
    flags = ("--metrics", "--no-tape", "--listen", "off")
    run = record.spawn(record.program, "monitor", *flags, standins=["smi"], env={"STANDIN_ROCM": rocm}).finish()
    assert 'uuid="AMD-0001:c1:00.0",name="Stand-in AMD GPU 0",vendor="amd",driver="6.10.5"' in run.stdout
    found, new = metrics(run.stdout), rocm > 5
    expected = {
        "utilization_ratio": {"0": 0.9, "1": 0.91},
        "memory_utilization_ratio": {"0": 0.4},
        "memory_total_bytes": {"0": 65 << 30, "1": 64 << 30},
        "power_watts": {"0": 250, "1": 600} if new else {"0": 250},
        "energy_joules_total": {"0": 61, "1": 61},
        "temperature_celsius": {"0": 55, "1": 71},
        "memory_temperature_celsius": {"0": 63, "1": 63},
        "sm_clock_hertz": {"0": 1.7e9, "1": 1.7e9},
        "memory_clock_hertz": {"0": 1.6e9},
        "fan_ratio": {"0": 0.4},
        "voltage_volts": {"0": 0.85},
        "pcie_generation": {"0": 4, "1": 4},
        "pcie_lanes": {"0": 16, "1": 16},
        "pcie_replays_total": {"0": 6, "1": 6},
        "ecc_corrected_errors_total": {"1": 8},
        "ecc_uncorrected_errors_total": {"1": 1},
        "remap_pending": {"1": 1},
        "processes": {"0": 1, "1": 2},
        "process_memory_bytes": {"0100": 1000, "1100": 1000, "1200": 1000} if new else {"1200": 1000},
        "xids_total": None,
        "throttled": None,
    }
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.usefixtures("start")
def test_ecc_totals_do_not_fall_when_a_block_fails_to_answer(record, tmp_path):
    monitor = Monitor(
        record,
        "--max-size",
        "64KiB",
        interval="10ms",
        standins=["smi"],
        env={"STANDIN_SMI_NO_ECC": tmp_path / "silent"},
    )
    (tmp_path / "silent").touch()
    silent_ns = time.time_ns()
    rows = until(
        lambda: [row for row in monitor.run.rows("gpu_health") if row["device"] == 1 and row["time_ns"] > silent_ns],
        "a later reading",
    )
    monitor.stop()
    assert set(pick(rows, "ecc_corrected", "ecc_uncorrected")) == {(8, 1)}


def test_a_gpu_that_disappears_is_an_event(start, tmp_path):
    gone = tmp_path / "gone"
    job = start("work wait", env={"STANDIN_SMI_GONE": gone}, options=["--telemetry", "50ms"])
    until(lambda: job.rows("gpu_sample"), "telemetry")
    gone.touch()
    until(lambda: LOST in pick(job.rows("gpu_event"), "event"), "the loss")
    job.finish()


@pytest.mark.usefixtures("start")
def test_gpufls_backend_samples_every_gpu(record, build, tmp_path):
    script = "init log_path=x,backend=Amd,sampling_auto_start=true,system_sample_rate_ms=20 wait shutdown"
    run = gpufl_logs.player(record, build)(script, wait=False, standins=["smi"])
    until(lambda: len(gpufl_logs.flat(tmp_path / "x", "system", True).rows("device_metric")) > 2, "samples")
    assert run.finish().returncode == 0
    log = gpufl_logs.flat(tmp_path / "x", "system")
    assert set(pick(log.rows("device_metric"), "device_id", "gpu_util")) == {(0, 90), (1, 91)}
    job = log.of("job_start")[-1]
    assert (job["cuda_static_devices"], pick(job["rocm_static_devices"], "vendor")) == ([], ["AMD"] * 2)
    assert pick(run.rows("device"), "uuid") == ["AMD-0000:03:00.0", "AMD-0001:c1:00.0"]
    assert NO_TIMING in str(run.notes)
