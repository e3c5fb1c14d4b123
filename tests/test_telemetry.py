"""Samples of the GPU, the host and the clock."""

import re
import time
from pathlib import Path

import pytest
from checks import pick
from harness import until

READINGS = {
    "device": 0,
    "utilization_percent": 70,
    "memory_utilization_percent": 30,
    "memory_used_bytes": 5 << 30,
    "power_mw": 350_000,
    "power_limit_mw": 700_000,
    "temperature_c": 55,
    "sm_clock_mhz": 1980,
    "memory_clock_mhz": 3201,
    "throttle": 0,
}


def sampled(record, command, **how):
    job = record.start(*command, options=["--telemetry", "10ms"], **how)
    until(lambda: job.count("gpu_sample") >= 4 and job.count("host_sample") >= 4, "samples")
    return job.finish()


def readings(run):
    """The distinct GPU samples, without their times."""
    distinct = sorted(set(pick(run.rows("gpu_sample"), *READINGS)))
    return [dict(zip(READINGS, values, strict=True)) for values in distinct]


def listening(record):
    return any("libnvidia-ml" in Path(f"/proc/{pid}/maps").read_text() for pid in record.writers())


def test_samples_are_plausible(record, play):
    run = sampled(record, play("launch empty sync wait"))
    gpu, host = run.rows("gpu_sample")[-1], run.rows("host_sample")
    assert 0 < gpu["memory_used_bytes"] < run.rows("device")[0]["memory_bytes"]
    assert 10_000 < gpu["power_mw"] < 2 * gpu["power_limit_mw"]
    assert 1 << 20 < host[1]["process_rss_bytes"] < 16 << 30
    assert host[-1]["host_available_bytes"] > 16 << 20
    for column in "process_cpu_ns", "host_busy_ns", "host_total_ns":
        totals = [value for value in pick(host, column) if value is not None]
        assert len(totals) >= 3
        assert totals == sorted(totals)
    assert host[-1]["host_busy_ns"] <= host[-1]["host_total_ns"]


@pytest.mark.standin
@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ({}, {}),
        ({"STANDIN_NVML_UNSUPPORTED": 1}, {"power_mw": None, "power_limit_mw": None, "temperature_c": None}),
        ({"STANDIN_NVML_THROTTLE": 0x01}, {}),
        ({"STANDIN_NVML_THROTTLE": 0x04 | 0x20}, {"throttle": 1 | 2}),
        ({"STANDIN_NVML_THROTTLE": 0x08 | 0x02 | 0x10}, {"throttle": 4 | 8 | 16}),
    ],
    ids=["plain", "unsupported", "idle", "power_and_heat", "other_reasons"],
)
def test_gpu_readings_are_stored_as_measured(record, play, env, changes):
    run = sampled(record, play("init wait"), env=env)
    assert (readings(run), run.notes) == ([READINGS | changes], [])


@pytest.mark.standin
def test_gpm_adds_activity_to_samples_that_are_far_enough_apart(record, play):
    activity = {"sm_activity_percent": 65, "sm_occupancy_percent": 25, "tensor_activity_percent": 40}
    activity |= {"dram_activity_percent": 20, "pcie_tx_bytes_per_s": 3 << 19, "nvlink_rx_bytes_per_s": None}
    job = record.start(*play("launch empty sync wait"), options=["--telemetry", "10ms", "--gpm"])
    old = record.start(*play("init wait"), options=["--gpm"], env={"STANDIN_NO_GPM": 1})
    until(lambda: any(pick(job.rows("gpu_sample"), "sm_activity_percent")) and old.notes, "activity")
    assert set(pick(job.finish().rows("gpu_sample"), *activity)) == {(None,) * 6, tuple(activity.values())}
    assert job.report()["devices"][0]["telemetry"]["tensor_activity_percent"] == {"min": 40, "mean": 40, "max": 40}
    assert "SM activity 65%, occupancy 25%" in record.warptape("report", job.path).stdout
    assert "activity is not being recorded: this GPU has no GPM" in old.finish().stderr
    assert set(pick(old.rows("gpu_sample"), "sm_activity_percent", "utilization_percent")) == {(None, 70)}
    assert "--gpm needs telemetry" in record.warptape("record", "--gpm", "--telemetry", "0", "--", "true").stderr


@pytest.mark.standin
def test_a_sample_is_of_the_gpu_that_the_process_uses(record, play):
    run = sampled(record, play("device 2 wait"), env={"STANDIN_DEVICES": 4})
    assert readings(run) == [READINGS | {"device": 2, "utilization_percent": 72, "memory_used_bytes": 7 << 30}]


@pytest.mark.standin
def test_xids_of_the_gpu_in_use_arrive_whatever_the_period(record, play, tmp_path):
    env = {"STANDIN_DEVICES": 4, "STANDIN_XID_FILE": tmp_path / "xids"}
    job = record.start(*play("device 2 wait"), options=["--telemetry", "1h"], env=env)
    until(lambda: job.count("gpu_sample"), "the first sample")
    before_ns = time.time_ns()
    (tmp_path / "xids").write_text("2 31\n1 48\n2 79\n")
    until(lambda: job.count("xid") >= 2, "the Xids")
    xids = job.finish().rows("xid")
    assert pick(xids, "device", "xid") == [(2, 31), (2, 79)]
    assert before_ns < xids[0]["time_ns"] < time.time_ns()


@pytest.mark.standin
@pytest.mark.parametrize(("period", "samples"), [("1h", 2), ("0", 0)])
def test_a_job_that_dies_of_a_fault_gets_its_xid_and_a_last_sample(record, play, tmp_path, period, samples):
    xids = tmp_path / "xids"
    env = {"STANDIN_XID_FILE": xids, "STANDIN_XID_DELAY_MS": 150}
    job = record.start(
        *play("launch empty sync wait fault try { sync }"), mode="watch", options=["--telemetry", period], env=env
    )
    until(lambda: job.count("gpu_sample") if samples else listening(record), "NVML")
    xids.write_text("0 31\n")
    assert pick(job.finish().rows("xid"), "device", "xid") == [(0, 31)]
    assert job.count("gpu_sample") == samples


@pytest.mark.standin
def test_a_watched_job_is_told_when_xids_cannot_be_had(record, play):
    job = record.start(*play("launch empty sync wait"), mode="watch", env={"STANDIN_NVML_UNSUPPORTED": 1})
    until(lambda: job.notes, "the note")
    (message,) = pick(job.finish().notes, "message")
    assert message.startswith("Xid errors are not being recorded")
    assert message in job.stderr


def nvml_data_kib(pid):
    """What is resident of the mapping without a name that follows NVML's own."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    return int(re.findall(r"^Rss: +(\d+)", smaps.rpartition("libnvidia-ml.so")[2], re.MULTILINE)[1])


@pytest.mark.standin
@pytest.mark.parametrize("thread", [None, "cuda00001c00008", "nvml"])
def test_pages_that_nvml_only_cleared_are_given_back_unless_it_has_a_thread(record, play, thread):
    job = record.start(*play("init wait"), env={"STANDIN_NVML_THREAD": thread})
    until(lambda: job.count("gpu_sample"), "a sample")
    (writer,) = record.writers()
    resident_kib = nvml_data_kib(writer)
    assert resident_kib > 13 << 10 if thread == "nvml" else resident_kib < 1 << 10
    assert readings(job.finish()) == [READINGS]


def test_telemetry_can_be_switched_off(record, play):
    job = record.start(*play("launch empty sync wait"), options=["--telemetry", "0"])
    until(lambda: job.count("kernel"), "the kernel")
    assert (job.finish().count("gpu_sample"), job.count("host_sample")) == (0, 0)


def test_clock_pairs_tie_the_wall_clock_to_the_monotonic_one(record, play):
    before = time.time_ns(), time.monotonic_ns()
    pairs = pick(record(*play("mark m")).rows("clock"), "time_ns", "monotonic_ns")
    assert pairs
    for wall_ns, monotonic_ns in pairs:
        assert before[0] < wall_ns < time.time_ns()
        assert before[1] < monotonic_ns < time.monotonic_ns()
