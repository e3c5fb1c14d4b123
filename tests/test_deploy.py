"""The files of deploy/: their own command lines on the stand-ins, and with `make test-deploy` their own validators."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from collecting import Collector, segments
from harness import PATIENCE_S, kill, stat_fields, until
from monitors import DIRECT, Metrics

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.standin
DEPLOY = Path(__file__).resolve().parent.parent / "deploy"
# Its writer is stopped at the `wait`, so the last launches are only in the ring.
DOOMED = "launch empty sync pid wait repeat 4 { launch empty } sync print launched wait"


def documents(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


def pod_of(name):
    return documents(f"kubernetes/{name}.yaml")[-1]["spec"]["template"]["spec"]


def unit_of(name):
    return dict(re.findall(r"^(\w+)=(.*)$", (DEPLOY / f"systemd/warptape-{name}.service").read_text(), re.M))


def here(word, folder):
    """Moves a path into the test's folder, and an address to a free port of loopback."""
    return re.sub(r"^/", f"{folder}/", re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", word))


def command_lines(name):
    """What systemd, Compose and Kubernetes give the program."""
    lines = [unit_of(name)["ExecStart"].replace("$OPTIONS", "--port 0").split()[1:]]
    services = documents("compose.yaml")[0]["services"].values()
    others = [*(service.get("command") for service in services), pod_of("monitor")["containers"][0]["args"]]
    return lines + [line for line in others if line and line[0] == name]


def test_the_monitors_start_and_have_all_that_the_alerts_ask_for(record, play, tmp_path):
    job = record.start(*play("repeat 30 { push step launch empty sync pop } wait"), mode="watch")
    variable, value = unit_of("monitor")["Environment"].split("=")
    env = {variable: here(value, tmp_path), "WARPTAPE_MONITOR_LISTEN": "127.0.0.1:0"}
    env |= {"WARPTAPE_MONITOR_RING_DIR": record.rings, "WARPTAPE_MONITOR_INTERVAL": "20ms"}
    monitors = [
        record.spawn(record.program, *(here(word, tmp_path / str(n)) for word in line), env=env)
        for n, line in enumerate(command_lines("monitor"))
    ]
    wanted = set(re.findall(r"\bwarptape_(\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())) - {"gpu_last_xid"}
    probe = pod_of("monitor")["containers"][0]["livenessProbe"]["httpGet"]["path"]
    for monitor in monitors:
        url = until(lambda m=monitor: re.search(r"(http://\S+)/metrics", m.stderr), "its address")[1]

        def names(url=url):
            return {name for name, _, _ in Metrics(DIRECT.open(f"{url}/metrics").read().decode()).series}

        until(lambda: wanted <= names(), f"the series of the alerts, such as {wanted - names()}")
        assert DIRECT.open(url + probe).status == 200
        monitor.process.terminate()
        assert monitor.process.wait(PATIENCE_S) == 0
    assert len(list(tmp_path.glob("**/var/lib/warptape-monitor/*/00000001.wts"))) == len(monitors) == 3
    job.finish()


def test_the_collectors_start(record, tmp_path):
    for line in command_lines("serve"):
        run = record.spawn(record.program, *(here(word, tmp_path) for word in line))
        assert DIRECT.open(until(lambda r=run: r.stdout, "its address").strip() + "/health").status == 200
        run.process.terminate()
        assert run.process.wait(PATIENCE_S) == 0
    assert (tmp_path / "var/lib/warptape/runs").is_dir() and (tmp_path / "data/runs").is_dir()


def kill_with_its_writer(record, run):
    """And with its launcher, as a cgroup's end does."""
    job = int(run.expect("pid"))
    launcher = int(stat_fields(job)[1])
    until(lambda: run.count("operation"), "the first launch")
    writer = record.stop_writer()
    run.proceed()
    run.expect("launched")
    os.kill(launcher, signal.SIGSTOP)
    for pid in (job, writer, launcher):
        kill(pid)


def launches(collector, name):
    return collector.report(name)["totals"]["launches"]


def test_a_pods_keeper_saves_the_tape_of_a_killed_job(record, play, tmp_path):
    pod = pod_of("job")
    (install, keeper), (job,) = pod["initContainers"], pod["containers"]
    assert (keeper["env"], keeper["volumeMounts"]) == (job["env"], job["volumeMounts"])
    image = tmp_path / "opt/warptape"
    for source in (record.program, record.library, record.build / "libwarptape-watch.so"):
        copy = image / ("bin" if source == record.program else "lib") / source.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
        copy.chmod(0o755)
    (tmp_path / "warptape").mkdir()
    subprocess.run([here(word, tmp_path) for word in install["command"]], check=True)
    with Collector(record) as collector:
        env = {
            each["name"]: here(each.get("value", "").replace("$(WARPTAPE_JOB)", "train"), tmp_path)
            for each in job["env"]
        }
        env |= {"WARPTAPE_JOB": "train", "PATH": f"{image}/bin:{os.environ['PATH']}"}
        sidecar = record.spawn(*keeper["command"], env=env | {"WARPTAPE_PUSH": collector.start().url})
        launcher = [here(word, tmp_path) for word in job["command"][: job["command"].index("--") + 1]]
        run = record.spawn(*launcher, *play(DOOMED), env=env, path=Path(env["WARPTAPE_OUTPUT"]))
        kill_with_its_writer(record, run)
        sidecar.process.terminate()
        assert sidecar.process.wait(PATIENCE_S) == 0, sidecar.stderr
        assert not list(Path(env["WARPTAPE_RING_DIR"]).iterdir()) and segments(run.path) == segments(collector.runs)
        assert launches(collector, "train") == 5


def test_a_slurm_job_saves_the_tape_of_a_killed_task(record, play, tmp_path):
    srun = tmp_path / "bin/srun"
    srun.parent.mkdir()
    srun.write_text('#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift; done\nexec "$@"\n')
    srun.chmod(0o755)
    with Collector(record) as collector:
        env = {"SLURM_JOB_ID": 7, "SLURM_JOB_NUM_NODES": 1, "WARPTAPE_PUSH": collector.start().url}
        env["PATH"] = f"{srun.parent}:{record.build}:{os.environ['PATH']}"
        run = record.spawn(DEPLOY / "slurm/watch.sbatch", *play(DOOMED), env=env, path=tmp_path / "tapes/7")
        kill_with_its_writer(record, run)
        assert run.finish().returncode == 137
        assert launches(collector, "7") == 5


@pytest.fixture
def validate():
    deps = os.environ.get("WARPTAPE_TEST_DEPLOY") or pytest.skip(
        "WARPTAPE_TEST_DEPLOY is not set: run `make test-deploy`"
    )
    env = os.environ | {"PATH": f"{deps}/debian/usr/bin:{os.environ['PATH']}", "PYTHONPATH": f"{deps}/deploy"}

    def run(command, *paths, text=None):
        words = [sys.executable if word == "python" else word for word in shlex.split(command)]
        done = subprocess.run([*words, *paths], cwd=DEPLOY, env=env, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_each_file_passes_its_validator(validate, build, tmp_path):
    for unit in DEPLOY.glob("systemd/*.service"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/local/bin", str(build)))
        assert unit.name not in validate("systemd-analyze verify", tmp_path / unit.name)
    validate("shellcheck slurm/watch.sbatch")
    validate("shellcheck --shell=sh -", text=pod_of("job")["initContainers"][1]["command"][2])
    validate("python -m check_jsonschema --builtin-schema vendor.compose-spec compose.yaml")
    for manifest in DEPLOY.glob("kubernetes/*.yaml"):
        assert "WARN" not in validate("python -m kubernetes_validate --strict", manifest)
    validate("promtool check config prometheus/prometheus.yml")


# An alert: its series at each minute where it must fire within 100, and where it must not.
ALERTS = {
    "GpuNotAnswering": ({"gpu_up": "1x90 0x9"}, {"gpu_up": "1x99 0"}),
    "GpuMissing": ({"gpus": "8x80 7x19"}, {"gpus": "7x80 8x19"}),
    "GpuXid": ({"gpu_xids_total": "0x95 1x4"}, {"gpu_xids_total": "0x50 1x49"}),
    "GpuFaultOrReset": (
        {'gpu_events_total{event="reset"}': "0x95 1x4"},
        {'gpu_events_total{event="back"}': "0x95 1x4"},
    ),
    "GpuUncorrectedEcc": (
        {"gpu_ecc_uncorrected_errors_total": "2x90 3x9"},
        {"gpu_ecc_uncorrected_errors_total": "2x100"},
    ),
    "GpuRemapPending": ({"gpu_remap_pending": "1x100"}, {"gpu_remap_pending": "0x100"}),
    "GpuRemapFailed": ({"gpu_remap_failed": "1x100"}, {"gpu_remap_failed": "0x100"}),
    "GpuThrottled": ({'gpu_throttled{reason="thermal"}': "0x80 1x19"}, {'gpu_throttled{reason="power_cap"}': "1x100"}),
    "GpuNvlinkDown": ({"gpu_nvlinks_up": "18x80 17x19"}, {"gpu_nvlinks_up": "0x100"}),
    "GpuHeldIdle": (
        {"gpu_processes": "1x100", "gpu_utilization_ratio": "1x20 0x79"},
        {"gpu_processes": "0x90 1x9", "gpu_utilization_ratio": "0x100"},
    ),
    "JobStalled": ({"job_stalled_seconds": "0x90 0+60x9"}, {"job_stalled_seconds": "0x97 0+60x2"}),
    "JobFaulted": ({"job_faulted": "0x99 1"}, {"job_faulted": "0x100"}),
    "JobSlowed": (
        {"job_step_seconds_total": "0+60x100", "job_steps_total": "0+60x84 5060+20x15"},
        {"job_step_seconds_total": "0+60x100", "job_steps_total": "0+60x84 5090+50x15"},
    ),
    "MonitorDown": ({'up{job="warptape"}': "1x90 0x9"}, {'up{job="other"}': "0x100"}),
    "MonitorTapeDown": ({"monitor_tape_up": "1x80 0x19"}, {"monitor_tape_up": "1x95 0x4"}),
}


def test_each_alert_fires_on_its_fault_and_not_otherwise(validate, tmp_path):
    groups = documents("prometheus/alerts.yml")[0]["groups"]
    assert [rule["alert"] for group in groups for rule in group["rules"]] == list(ALERTS)

    def case(series, firing):
        inputs = [
            {"series": re.sub(r"^(?!up)", "warptape_", name), "values": values} for name, values in series.items()
        ]
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "100m",
            "exp_samples": expected,
        }
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}

    cases = [each for name, (faulty, healthy) in ALERTS.items() for each in (case(faulty, [name]), case(healthy, []))]
    (tmp_path / "cases.yml").write_text(
        yaml.dump({"rule_files": [str(DEPLOY / "prometheus/alerts.yml")], "tests": cases})
    )
    validate("promtool test rules", tmp_path / "cases.yml")
