"""`warptape monitor` and --gpm on a real GPU, against nvidia-smi and under known loads."""

import subprocess
import time

import pytest
from gpu_checks import TIMEOUT_S, Expectations, await_line, script
from monitors import Monitor

MIB = 1 << 20
# A metric, nvidia-smi's field, the factor between their units, and how far they may differ in nvidia-smi's.
FIELDS = [
    ("memory_total_bytes", "memory.total", MIB, 1),
    ("memory_used_bytes", "memory.used", MIB, 64),
    ("power_watts", "power.draw", 1, 40),
    ("power_limit_watts", "enforced.power.limit", 1, 1),
    ("temperature_celsius", "temperature.gpu", 1, 4),
    ("memory_temperature_celsius", "temperature.memory", 1, 6),
    ("sm_clock_hertz", "clocks.sm", 1e6, 60),
    ("memory_clock_hertz", "clocks.mem", 1e6, 1),
    ("utilization_ratio", "utilization.gpu", 0.01, 10),
    ("fan_ratio", "fan.speed", 0.01, 10),
    ("pcie_generation", "pcie.link.gen.current", 1, 0),
    ("pcie_lanes", "pcie.link.width.current", 1, 0),
    ("ecc_corrected_errors_total", "ecc.errors.corrected.volatile.total", 1, 0),
    ("ecc_uncorrected_errors_total", "ecc.errors.uncorrected.volatile.total", 1, 0),
]


def smi(*arguments):
    return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=TIMEOUT_S).stdout


def query(uuid, fields):
    line = smi(f"--id={uuid}", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits")
    return dict(zip(fields, line.strip().split(", "), strict=True))


class Load:
    """with_torch_loads.py, which keeps up one kind of load until it is told the next."""

    def __init__(self, run):
        self.run, self.changes = run, 0
        self.uuid = f"GPU-{await_line(run, 'uuid').removeprefix('GPU-')}"

    def change(self, kind):
        """Returns once the monitor has had time for samples that lie wholly within that load."""
        self.run.process.stdin.write(f"{kind}\n".encode())
        self.run.process.stdin.flush()
        self.changes += 1
        await_line(self.run, "running", self.changes)
        time.sleep(2)


def side_by_side(scrapes, uuid):
    """A line for each of the GPU's series, with its value under each load."""
    lines = {}
    for kind, metrics in scrapes.items():
        for name, labels, value in metrics.having(uuid=uuid):
            own = [text for key, text in labels.items() if key not in ("gpu", "uuid")]
            lines.setdefault(" ".join([name, *own]), []).append(f"{kind} {value:g}")
    return "\n".join(f"{series}: {', '.join(values)}" for series, values in lines.items())


def compare_with_smi(expect, metrics, uuid, theirs):
    for name, field, factor, slack in FIELDS:
        ours = metrics.get(f"gpu_{name}", uuid=uuid)
        if theirs[field][0].isdigit():
            expect.within(
                name, ours and ours / factor, float(theirs[field]) - slack - 1e-6, float(theirs[field]) + slack + 1e-6
            )
        else:
            expect.equal(f"{name}, which nvidia-smi has as {theirs[field]}", ours, None)
    identity = {"name": theirs["name"], "driver": theirs["driver_version"], "bus": theirs["pci.bus_id"]}
    expect.equal(f"info with {identity}", metrics.get("gpu_info", uuid=uuid, gpu=theirs["index"], **identity), 1)
    expect.equal("MIG", metrics.get("gpu_mig_enabled", uuid=uuid) == 1, theirs["mig.mode.current"] == "Enabled")
    links = smi("nvlink", "-s", "-i", uuid).count("GB/s")
    expect.equal("NVLinks", metrics.get("gpu_nvlinks_up", uuid=uuid) or 0, links)
    listed = smi(f"--id={uuid}", "--query-compute-apps=pid", "--format=csv,noheader")
    pids = {line for line in listed.splitlines() if line.isdigit()}
    expect.equal(
        "processes that it lacks", pids - metrics.by("gpu_process_memory_bytes", "pid", uuid=uuid).keys(), set()
    )


@pytest.mark.alone
def test_readings_agree_with_nvidia_smi_and_follow_the_load(record):
    load = Load(record.spawn(*script("torch_loads", "torch")))
    monitor, uuid = Monitor(record, interval="200ms"), load.uuid
    more = ["index", "name", "driver_version", "pci.bus_id", "mig.mode.current", "compute_cap"]
    theirs, seen = query(uuid, [field for _, field, _, _ in FIELDS] + more), {}
    for kind in "idle", "tensor", "dram", "upload":
        load.change(kind)
        if kind == "idle":
            theirs = query(uuid, list(theirs))
        seen[kind] = monitor.scrape()
    load.change("idle")
    first_joules = seen["idle"].get("gpu_energy_joules_total", uuid=uuid)
    monitor.when(lambda m: m.get("gpu_energy_joules_total", uuid=uuid) != first_joules, "a second reading of energy")
    load.run.finish(TIMEOUT_S)
    run = monitor.stop()

    def value(kind, name):
        return seen[kind].get(f"gpu_{name}", uuid=uuid)

    evidence = f"nvidia-smi: {theirs}\n{side_by_side(seen, uuid)}"
    print(evidence)
    with Expectations(run, evidence=evidence) as expect:
        compare_with_smi(expect, seen["idle"], uuid, theirs)
        expect.equal("Xids, notes and events", (run.rows("xid"), run.notes, run.rows("gpu_event")), ([], [], []))
        expect.within("utilization under load", value("tensor", "utilization_ratio"), 0.8, 1)
        expect.within("power under load", value("tensor", "power_watts"), 1.5 * value("idle", "power_watts"))
        if float(theirs["compute_cap"]) >= 9:
            expect.within("idle SMs", value("idle", "sm_activity_ratio"), 0, 0.05)
            expect.within("SMs in products", value("tensor", "sm_activity_ratio"), 0.7, 1.01)
            expect.within("tensor cores in products", value("tensor", "tensor_activity_ratio"), 0.4, 1.01)
            expect.within("tensor cores in additions", value("dram", "tensor_activity_ratio"), 0, 0.05)
            expect.within("DRAM in additions", value("dram", "dram_activity_ratio"), 0.5, 1.01)
            expect.within("occupancy in additions", value("dram", "sm_occupancy_ratio"), 0.3, 1.01)
            uploaded = float(load.run.printed("upload")[0])
            expect.within("PCIe in", value("upload", "pcie_receive_bytes_per_second"), 0.7 * uploaded, 1.5 * uploaded)
            expect.within("PCIe out", value("upload", "pcie_transmit_bytes_per_second"), 0, 0.4 * uploaded)
        first, *_, last = (row for row in run.rows("gpu_health") if row["device"] == int(theirs["index"]))
        samples = [row for row in run.rows("gpu_sample") if row["device"] == first["device"]]
        power = [row["power_mw"] for row in samples if first["time_ns"] <= row["time_ns"] <= last["time_ns"]]
        mean_mw = (last["energy_mj"] - first["energy_mj"]) / (last["time_ns"] - first["time_ns"]) * 1e9
        expect.within("energy over power's integral", mean_mw * len(power) / sum(power), 0.7, 1.3)
        expect.equal("complete", run.report()["complete"], True)


@pytest.mark.alone
def test_a_watched_job_has_metrics_and_its_own_gpm_samples(record):
    options = ["--job", record.folder.name, "--gpm", "--telemetry", "200ms"]
    load = Load(record.start(*script("torch_loads", "torch"), mode="watch", options=options))
    monitor, ours = Monitor(record, interval="1s"), {"job_id": record.folder.name}
    load.change("tensor")
    time.sleep(2)  # The launch rate is that of three seconds.
    busy = monitor.scrape()
    load.change("idle")
    final = monitor.scrape()
    run = load.run.finish(TIMEOUT_S)
    monitor.stop()
    with Expectations(run, evidence=final.text) as expect:
        report, steps = run.report(), int(run.printed("steps")[0])
        expect.equal("launches", final.get("job_launches_total", **ours), report["totals"]["launches"])
        top = max(final.by("job_kernel_launches_total", "kernel", **ours).values())
        expect.equal("the top kernel's launches", top, max(kernel["calls"] for kernel in report["watch"]["kernels"]))
        expect.equal("steps but the first", final.get("job_steps_total", step="tensor", **ours), steps - 1)
        step_s = final.get("job_step_seconds_total", step="tensor", **ours) / (steps - 1)
        launches = busy.get("job_launches_per_second", **ours) * step_s
        expect.within(
            "launches in a step's time", launches, 0.6 * top / steps, 1.4 * report["totals"]["launches"] / steps
        )
        expect.equal("stalled", final.get("job_stalled_seconds", **ours), 0)
        if run.rows("device")[0]["compute_major"] >= 9:
            expect.equal("notes", run.notes, [])
            tensor = report["devices"][0]["telemetry"].get("tensor_activity_percent", {})
            expect.within("the peak of tensor activity", tensor.get("max"), 40, 101)
            expect.within("its least", tensor.get("min"), 0, 5)
