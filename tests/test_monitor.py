"""`warptape monitor` on the NVML stand-in: its metrics, events, tape, live view and options."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import termios
import urllib.error
from pathlib import Path

import gpufl_logs
import pytest
from checks import pick
from gpufl_server import Mock
from harness import until
from monitors import Metrics, Monitor

pytestmark = pytest.mark.standin
GIB = 1 << 30
READINGS = {
    **{"up": 1, "xids_total": 0, "utilization_ratio": 0.71, "memory_utilization_ratio": 0.3},
    **{"memory_used_bytes": 6 * GIB, "memory_total_bytes": 141 * GIB, "power_watts": 350, "power_limit_watts": 700},
    **{"temperature_celsius": 55, "memory_temperature_celsius": 61, "sm_clock_hertz": 1980e6},
    **{"memory_clock_hertz": 3201e6, "sm_activity_ratio": 0.65, "sm_occupancy_ratio": 0.25},
    **{"tensor_activity_ratio": 0.4, "dram_activity_ratio": 0.2, "pcie_transmit_bytes_per_second": 3 << 19},
    **{"pcie_receive_bytes_per_second": 3 << 20, "nvlink_transmit_bytes_per_second": GIB, "pcie_generation": 5},
    **{"pcie_lanes": 16, "pcie_replays_total": 7, "nvlinks_up": 3, "nvlink_errors_total": 20, "processes": 0},
    **{"ecc_corrected_errors_total": 12, "ecc_uncorrected_errors_total": 1, "remap_pending": 1, "remap_failed": 0},
    "mig_enabled": 0,
}


def readings(metrics, gpu):
    """Those with no label but the GPU's."""
    series = metrics.having(gpu=gpu)
    return {name.removeprefix("gpu_"): value for name, labels, value in series if labels.keys() <= {"gpu", "uuid"}}


def test_every_field_reaches_the_metrics_and_the_tape(record):
    monitor = Monitor(
        record, env={"STANDIN_DEVICES": 2, "STANDIN_NVML_PID": os.getpid(), "STANDIN_NVML_THROTTLE": 0x24}
    )
    energy = monitor.scrape().get("gpu_energy_joules_total", gpu=1)
    metrics = monitor.when(
        lambda m: m.get("gpu_energy_joules_total", gpu=1) > energy and len(m.by("gpu_sm_activity_ratio", "gpu")) == 2,
        "a second reading",
    )
    found = readings(metrics, 1)
    assert (found.pop("energy_joules_total") - energy) / 0.35 > 100  # milliseconds at 350 W
    assert found == READINGS
    assert metrics.get("gpu_info", gpu=1, name="NVIDIA H200", driver="580.1.2", bus="00000000:11:00.0") == 1
    throttled = metrics.by("gpu_throttled", "reason", gpu=0)
    assert throttled == {"power_cap": 1, "thermal": 1, "hardware": 0, "clock_setting": 0, "sync_boost": 0}
    command = Path("/proc/self/comm").read_text().strip()
    assert metrics.by("gpu_process_memory_bytes", "pid", command=command) == {str(os.getpid()): 3 * GIB}
    assert (metrics.get("gpu_processes", gpu=0), metrics.get("gpus"), metrics.get("monitor_tape_up")) == (2, 2, 1)
    assert 0 < metrics.get("host_cpu_busy_seconds_total") <= metrics.get("host_cpu_seconds_total")
    assert 0 < metrics.get("host_memory_available_bytes") < metrics.get("host_memory_total_bytes")
    assert monitor.fetch("/healthz") == "ok\n"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        monitor.fetch("/other")
    taken = record.warptape("monitor", "--no-tape", "--listen", monitor.address)
    assert (taken.returncode, "give --port 0" in taken.stderr) == (1, True)

    run = monitor.stop()
    report = run.report()
    assert (report["complete"], report["notes"], "kernels" in report["totals"]) == (True, [], False)
    assert [device["telemetry"]["utilization_percent"]["mean"] for device in report["devices"]] == [70, 71]
    health = report["monitor"]["health"][1]
    assert (health["latest"]["ecc_corrected"], health["growth"]["ecc_corrected"]) == (12, 0)
    totals = [row["energy_mj"] for row in run.rows("gpu_health") if row["device"] == 1]
    assert health["growth"]["energy_mj"] == totals[-1] - totals[0]
    assert pick(report["monitor"]["processes"][:1], "pid", "name", "peak_bytes") == [(os.getpid(), command, 3 * GIB)]
    page = record.warptape("report", run.path).stdout
    assert all(words in page for words in ("Monitored", "needs a reset", "On the GPUs")), page
    assert "No GPU work" not in page
    assert record.warptape("export", run.path, "-o", "trace.json").returncode == 0
    names = {event["name"] for event in json.loads((record.folder / "trace.json").read_text())["traceEvents"]}
    assert all(any(column in name for name in names) for column in ("tensor_activity_percent", "energy_mj"))
    assert not any("fan_percent" in name for name in names)


def test_what_a_gpu_lacks_is_absent(record):
    scenes = [{"STANDIN_NVML_UNSUPPORTED": 1}, {"STANDIN_MIG": 1, "STANDIN_NVML_PID": 1}, {"STANDIN_DEVICES": 0}]
    runs = [record.spawn(record.program, "monitor", "--metrics", env=env) for env in scenes]
    old = Monitor(record, "--no-tape", env={"STANDIN_NO_GPM": 1})

    def has_nvlink_rates(metrics):
        rates = [metrics.get(f"gpu_nvlink_{way}_bytes_per_second") for way in ("transmit", "receive")]
        return all(rates) and rates == pytest.approx([1024e6, 2048e6], rel=0.02)

    found = readings(old.when(has_nvlink_rates, "a KiB each microsecond out, and two in"), 0)
    assert (found["pcie_transmit_bytes_per_second"], found["pcie_receive_bytes_per_second"]) == (100 << 10, 200 << 10)
    assert ("sm_activity_ratio" in found, old.scrape().get("monitor_tape_up")) == (False, None)
    assert not old.stop().path.exists()

    poor, mig, none = (Metrics(run.finish().stdout) for run in runs)
    assert [run.returncode for run in runs] == [0, 0, 1]
    assert readings(poor, 0).keys() == {
        *("up", "utilization_ratio", "memory_utilization_ratio", "memory_used_bytes", "memory_total_bytes"),
        *("sm_clock_hertz", "memory_clock_hertz", "processes", "mig_enabled"),
    }
    assert "Xid errors are not being recorded" in runs[0].stderr
    assert (mig.get("gpu_mig_enabled"), mig.get("gpu_utilization_ratio"), mig.get("gpu_sm_activity_ratio")) == (
        1,
        None,
        None,
    )
    assert mig.by("gpu_mig_sm_activity_ratio", "gpu_instance") == {"1": 0.66, "3": 0.68}
    assert list(mig.by("gpu_mig_memory_total_bytes", "mig_uuid").values()) == [71 * GIB] * 2
    assert (none.get("gpus"), none.having(gpu=0), "Driver Not Loaded" in runs[2].stderr) == (0, [], True)


@pytest.mark.parametrize("env", [{"STANDIN_NVML_RELEASE": 535}, {"STANDIN_MIG": 1, "STANDIN_NVML_UNPRIVILEGED": 1}])
def test_processes_are_listed_by_driver_535_and_under_mig_without_privileges(record, env):
    run = Monitor(record, env=env | {"STANDIN_NVML_PID": 100}).stop()
    assert set(pick(run.rows("gpu_process"), "process_id", "memory_bytes")) == {(100, 3 * GIB), (101, None)}


def test_all_links_count_and_their_errors_never_fall(record, tmp_path):
    monitor = Monitor(
        record, "--no-tape", interval="10ms", env={"STANDIN_NVLINKS": 36, "STANDIN_NVML_TROUBLE": tmp_path}
    )
    metrics = monitor.scrape()
    assert (metrics.get("gpu_nvlinks_up"), metrics.get("gpu_nvlink_errors_total")) == (35, 36 * 5)
    (tmp_path / "unlinked-0").touch()
    metrics = monitor.when(lambda m: m.get("gpu_nvlinks_up") == 34, "the link to go")
    assert metrics.get("gpu_nvlink_errors_total") == 36 * 5
    monitor.stop()


def test_a_gpu_that_the_user_may_not_open_is_not_lost(record, tmp_path):
    (tmp_path / "barred-0").touch()
    env = {"STANDIN_DEVICES": 2, "STANDIN_NVML_TROUBLE": tmp_path}
    monitor = Monitor(record, env=env)
    assert monitor.scrape().by("gpu_up", "gpu") == {"1": 1}
    assert re.search(r"0 +no permission", record.warptape("monitor", "--once", env=env).stdout)
    (tmp_path / "barred-0").unlink()
    monitor.when(lambda m: m.get("gpu_up", gpu=0), "the other GPU")
    run = monitor.stop()
    assert (run.report()["monitor"]["events"], "may not open is left out" in run.stderr) == ([], True)


def test_gpm_that_is_promised_and_not_given(record, play):
    monitor = Monitor(record, "--no-tape", env={"STANDIN_GPM_EMPTY": 1})
    job = record.start(*play("launch empty sync wait"), options=["--gpm"], env={"STANDIN_GPM_REFUSED": 1})
    metrics = monitor.when(lambda m: m.get("gpu_pcie_transmit_bytes_per_second"), "traffic by the slow calls")
    assert (metrics.get("gpu_pcie_transmit_bytes_per_second"), metrics.get("gpu_sm_activity_ratio")) == (102400, None)
    until(lambda: "the driver refuses this GPU's GPM" in str(job.notes), "the note")
    assert {row["sm_activity_percent"] for row in job.finish().rows("gpu_sample")} == {None}
    monitor.stop()


def test_gpus_that_appear_vanish_and_hang_are_events(record, tmp_path):
    for name in "unloaded-0", "lost-2":
        (tmp_path / name).touch()
    env = {"STANDIN_DEVICES": 3, "STANDIN_NVML_TROUBLE": tmp_path, "STANDIN_XID_FILE": tmp_path / "xids"}
    monitor = Monitor(record, "--hang", "2s", interval="10ms", env=env)
    assert (monitor.scrape().get("gpus"), "no GPU was found" in monitor.run.stderr) == (0, True)

    def await_up(*states):
        expected = {str(gpu): state for gpu, state in enumerate(states)}
        return monitor.when(lambda m: m.by("gpu_up", "gpu") == expected, f"the GPUs to be {states}")

    (tmp_path / "unloaded-0").unlink()
    await_up(1, 1, 0)
    (tmp_path / "lost-2").rename(tmp_path / "lost-1")
    (tmp_path / "xids").write_text("1 79\n")
    (tmp_path / "hung-0").touch()
    await_up(0, 0, 1)
    metrics = monitor.when(lambda m: m.get("gpu_xids_total", gpu=1), "the Xid")
    assert readings(metrics, 1) == {"up": 0, "xids_total": 1, "last_xid": 79}
    assert metrics.by("gpu_events_total", "event", gpu=0) == {"lost": 0, "hung": 1, "back": 0, "added": 1}
    assert (metrics.get("gpu_power_watts", gpu=0), metrics.get("gpu_power_watts", gpu=2)) == (None, 350)

    run = monitor.stop(signal.SIGINT)  # with a thread that is still stuck
    report = run.report()
    events = {gpu: [row["event"] for row in report["monitor"]["events"] if row["device"] == gpu] for gpu in range(3)}
    assert events == {0: ["added", "hung"], 1: ["added", "lost"], 2: ["added", "lost", "back"]}
    assert (report["complete"], pick(report["watch"]["xids"], "device", "xid")) == (True, [(1, 79)])
    assert pick(report["devices"], "device", "name") == [(gpu, "NVIDIA H200") for gpu in range(3)]
    for text in run.stderr, record.warptape("report", run.path).stdout:
        assert "GPU 0 has stopped answering" in text
    lost_ns = next(
        row["time_ns"] for row in report["monitor"]["events"] if (row["device"], row["event"]) == (1, "lost")
    )
    assert max(row["time_ns"] for row in run.rows("gpu_sample") if row["device"] == 1) < lost_ns


def test_a_gpu_is_found_again_after_its_reset(record, tmp_path):
    env = {"STANDIN_NVML_TROUBLE": tmp_path, "STANDIN_XID_FILE": tmp_path / "xids"}
    monitor = Monitor(record, interval="10ms", env=env)
    (uuid,) = monitor.scrape().by("gpu_up", "uuid")
    (tmp_path / "reset-0").touch()
    monitor.when(lambda m: m.get("gpu_up", uuid=uuid) == 0, "the loss")
    (tmp_path / "reset-0").unlink()
    monitor.when(lambda m: m.get("gpu_sm_activity_ratio", uuid=uuid), "its readings")
    (tmp_path / "xids").write_text("0 13\n")
    monitor.when(lambda m: m.get("gpu_last_xid", uuid=uuid) == 13, "an Xid")
    run = monitor.stop()
    assert (pick(run.report()["monitor"]["events"], "event"), run.notes) == (["lost", "back"], [])


def test_watched_jobs_have_rates_steps_stalls_and_top_kernels(record, play):
    monitor = Monitor(record, "--no-tape", "--top", 1, "--max-jobs", 1000, interval="1s")
    name = f'"{record.folder.name}" \\ \n{os.getpid()}'
    label = name.replace("\n", "\\x0a")
    script = (
        "stream 1 capture 0 { repeat 3 { launch empty } } "
        "repeat 10 { push step_7 launch empty replay 0 spin 1 sleep 5 sync pop } wait spin 3000 wait _exit 0"
    )
    env = {"STANDIN_HANG": 1, "RANK": 3}
    job = record.start(*play(script), mode="watch", options=["--job", name, "--stall", "500ms"], env=env)
    other = record.start(*play("meanwhile 20 { launch empty }"), mode="watch", options=["--job", f"other {label}"])
    metrics = monitor.when(lambda m: m.get("job_steps_total", job_id=label, step="step") == 9, "the steps")
    ours = {"job_id": label, "rank": 3, "pid": job.stream.labels["pid"], "tape": job.stream.path.name[-16:]}
    assert (metrics.get("job_launches_total", **ours), metrics.get("job_kernels_total", **ours)) == (30, 50)
    assert metrics.by("job_kernel_launches_total", "kernel", **ours) == {"empty": 40}
    steps = [row["duration_ns"] for row in job.rows("range")]
    assert metrics.get("job_step_seconds_total", step="step", **ours) == pytest.approx(sum(steps[1:]) / 1e9)
    assert metrics.get("job_last_step_seconds", step="step", **ours) == pytest.approx(steps[-1] / 1e9)
    stalls = metrics.get("job_stalls_total", **ours)

    job.proceed()
    metrics = monitor.when(lambda m: m.get("job_stalls_total", **ours) > stalls, "the stall")
    assert metrics.get("job_stalled_seconds", **ours) >= 0.5
    monitor.when(
        lambda m: 10 < (m.get("job_launches_per_second", job_id=f"other {label}") or 0) < 60, "the other's rate"
    )
    page = record.warptape("monitor", "--once", env={"COLUMNS": 200})
    few = Metrics(record.warptape("monitor", "--metrics", "--ring-dir", record.rings, "--max-jobs", 1).stdout)
    assert (len(few.by("job_launches_total", "tape")), few.get("jobs") - few.get("jobs_omitted")) == (1, 1)
    assert few.get("jobs_omitted") >= 1
    assert re.search(rf"3 +{ours['pid']} +stalled for .* empty\n", page.stdout), page.stdout
    for run in job, other:
        run.finish()
    assert monitor.scrape().having(job_id=label) == []
    monitor.stop()


def test_the_tape_is_bounded_across_restarts(record):
    def age(stream, size):
        """As if its monitor had filled a segment, and ended long ago."""
        for segment in stream.glob("*.wts"):
            os.truncate(segment, size)
            os.utime(segment, (size, size))

    Monitor(record).stop()
    older, newer = Monitor(record).stop().path.iterdir()
    age(older, 20 << 10)
    age(newer, 40 << 10)
    run = Monitor(record, "--max-size", "64KiB").stop()
    assert (older.exists(), newer.exists()) == (False, True)
    for stream in run.path.iterdir():
        age(stream, 1 << 10)

    monitor = Monitor(record, "--max-age", "1s", interval="10ms", env={"STANDIN_DEVICES": 8})
    until(lambda: not list(run.path.glob("*/00000001.wts")), "segments to go")
    report = monitor.stop().report()
    assert len(report["processes"]) == 1
    assert report["monitor"]["start_ns"] > report["start_ns"]
    assert pick(report["devices"], "name") == ["NVIDIA H200"] * 8

    named = Monitor(record, "--host", "node-7").stop()
    assert len({stream.name.partition("-")[0] for stream in named.path.iterdir()}) == 2
    assert sorted(stream.labels["host"] == "node-7" for stream in named.streams) == [False, True]

    full = Monitor(record, "--min-free", "1000000GiB", path="full")
    assert (full.scrape().get("monitor_tape_up"), full.scrape().get("gpu_up")) == (0, 1)
    assert "too full" in full.stop().stderr


def test_gpufls_variables_give_its_logs_and_upload(record, tmp_path):
    env = {"GPUFL_MONITOR_APP": "farm", "GPUFL_MONITOR_LOG_DIR": "logs/node", "GPUFL_MONITOR_INTERVAL_MS": 20}
    with Mock() as server:
        env |= {"GPUFL_BACKEND_URL": server.url, "GPUFL_API_KEY": "gpfl_key", "GPUFL_REMOTE_UPLOAD": 1}
        monitor = Monitor(record, interval=None, path=None, env=env | {"STANDIN_DEVICES": 2})
        monitor.when(lambda m: m.get("gpu_sm_activity_ratio", gpu=1), "several samples")
        run = monitor.stop()
        sent = [request.records[0]["type"] for request in server.taken()]
    log = gpufl_logs.flat(tmp_path / "logs/node", "system")
    start = log.of("job_start")[0]
    assert (start["app"], start["session_kind"], len(start["devices"]), log.types[-1]) == (
        "farm",
        "monitor",
        2,
        "shutdown",
    )
    assert set(pick(log.rows("device_metric"), "device_id", "gpu_util")) == {(0, 70), (1, 71)}
    assert (sent[0], sent[-1], sent.count("device_metric_batch")) == (
        "job_start",
        "shutdown",
        len(log.of("device_metric_batch")),
    )
    run.path = tmp_path / "logs/node.tape"
    assert (run.stream.labels["job"], run.notes, "gpfl_key" in str(run.stream.labels)) == ("farm", [], False)
    assert " 20000000 " in run.stream.labels["gpufl.settings"]


def test_python_reads_the_tape(record, warptape, tmp_path):
    monitor = Monitor(record, env={"STANDIN_MIG": 1, "STANDIN_NVML_PID": 1, "STANDIN_NVML_TROUBLE": tmp_path})
    (tmp_path / "lost-0").touch()
    monitor.when(lambda m: m.get("gpu_up") == 0, "the loss")
    with warptape.open(monitor.stop().path) as tape:
        assert pick(list(tape["gpu_event"]), "device", "event") == [(0, "lost")]
        assert set(pick(list(tape["gpu_health"]), "mig_enabled", "fan_percent")) == {(True, None)}
        assert set(pick(list(tape["gpu_process"]), "process_id", "instance")) == {(1, 1), (2, 1)}
        assert pick(tape.report["monitor"]["instances"], "instance", "peak_bytes") == [(1, 5 * GIB), (3, 5 * GIB)]


def test_the_live_view_fits_its_terminal_and_gives_it_back(record):
    ours, theirs = pty.openpty()
    seen = bytearray()

    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def frame(having):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 1 << 16))
        frames = re.findall(r"\x1b\[H(.*?)\x1b\[J", seen.decode(errors="replace"), re.DOTALL)
        return frames and having in frames[-1] and re.sub(r"\x1b\[[0-9;]*[mK]", "", frames[-1]).splitlines()

    resize(50, 120)
    env = {"TERM": "xterm", "STANDIN_DEVICES": 8}
    command = [record.program, "monitor", "--no-tape", "--port", 0, "--interval", "50ms"]
    run = record.spawn(*command, stdout=theirs, stderr=theirs, env=env)
    lines = until(lambda: frame("occupancy"), "the page")
    assert any(re.search(r"7 +█{8}░{2} +77% +12.0 GiB / 141 GiB +350 W / 700 W +55 °C", line) for line in lines), lines
    resize(12, 50)
    run.process.send_signal(signal.SIGWINCH)
    lines = until(lambda: frame("more lines"), "the smaller page")
    assert (len(lines), max(map(len, lines)) <= 50) == (11, True)
    run.process.send_signal(signal.SIGINT)
    until(lambda: frame("") and re.search(rb"\x1b\[\?25h\x1b\[\?1049l.*metrics are at", seen), "the terminal")
    assert run.finish().returncode == 0
    os.close(ours)
    os.close(theirs)


def test_the_librarys_threads_end_before_the_process(record, tmp_path):
    log = tmp_path / "threads"
    done = record.warptape("monitor", "--once", env={"STANDIN_DEVICES": 2, "STANDIN_NVML_THREAD_LOG": log})
    assert (done.returncode, log.read_text().split()) == (0, 3 * ["began"] + 3 * ["ended"])


def test_options(record, tmp_path):
    (tmp_path / "file").touch()
    for flags, env, complaint in [
        (["--interval", "1ms"], {}, "--interval is at least 10"),
        (["--top", "11"], {}, "--top is at most 10"),
        (["--listen", "127.0.0.1:99999"], {}, "--listen needs HOST"),
        (["run"], {}, "the tape's directory follows -o"),
        (["-o", "file/tape"], {}, "cannot record into file/tape"),
        ([], {"WARPTAPE_MONITOR_MAX_SIZE": "lots"}, "WARPTAPE_MONITOR_MAX_SIZE needs a size"),
        ([], {"WARPTAPE_MONITOR_NO_TAPE": "maybe"}, "needs 1 or 0"),
        ([], {"GPUFL_MONITOR_INTERVAL_MS": "0"}, "GPUFL_MONITOR_INTERVAL_MS needs a number from 1"),
        (["--no-tape"], {"GPUFL_MONITOR_LOG_DIR": "logs"}, "cannot go with --no-tape"),
    ]:
        done = record.warptape("monitor", "--listen", "off", *flags, env=env)
        assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
    env = {"WARPTAPE_MONITOR_LISTEN": "off", "WARPTAPE_MONITOR_DURATION": "1h", "WARPTAPE_MONITOR_OUTPUT": "chosen"}
    done = record.warptape("monitor", "--duration", "50ms", env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "warptape: the tape is in chosen\n")
