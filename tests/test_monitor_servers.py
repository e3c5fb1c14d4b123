"""The monitor's metrics, as promtool and a real Prometheus see them. `make test-servers`."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.parse
from pathlib import Path

import pytest
from harness import PATIENCE_S, until
from monitors import DIRECT, Monitor

pytestmark = [pytest.mark.servers, pytest.mark.standin]
JOB = 'a "job" \\ named ü'


@pytest.fixture
def programs():
    prefix = os.environ.get("WARPTAPE_TEST_PROMETHEUS")
    return Path(prefix or pytest.skip("WARPTAPE_TEST_PROMETHEUS is not set: run `make test-servers`"), "bin")


def check(programs, text):
    done = subprocess.run([programs / "promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_prometheus_takes_every_series(record, play, programs, tmp_path):
    env = {"STANDIN_DEVICES": 2, "STANDIN_NVML_PID": os.getpid(), "STANDIN_NVML_TROUBLE": tmp_path}
    (tmp_path / "xids").write_text("0 31\n")
    monitor = Monitor(record, interval="200ms", env=env | {"STANDIN_XID_FILE": tmp_path / "xids"})
    script = "meanwhile 20 { push step repeat 10 { launch empty } sleep 10 sync pop }"
    job = record.start(*play(script), mode="watch", options=["--job", JOB], env={"RANK": 0})
    metrics = monitor.when(
        lambda m: m.get("job_launches_per_second", job_id=JOB) and m.get("job_steps_total", job_id=JOB), "the job"
    )
    mig = record.warptape("monitor", "--metrics", env={"STANDIN_MIG": 1}).stdout
    assert "gpu_mig_sm_activity_ratio" in mig
    assert (check(programs, metrics.text), check(programs, mig)) == ((0, ""), (0, ""))
    assert check(programs, metrics.text.replace("launches_total", "launches"))[0]

    targets = [{"job_name": "gpus", "static_configs": [{"targets": [monitor.address]}]}]
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": targets}))
    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:0"]
    server = record.spawn(programs / "prometheus", *flags)
    address = until(lambda: re.search(r'"Listening on" address=(127\.0\.0\.1:\d+)', server.stderr), "Prometheus")[1]
    until(lambda: "Server is ready" in server.stderr, "Prometheus to be ready")

    def ask(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with DIRECT.open(url, timeout=PATIENCE_S) as response:
            return [(row["metric"], float(row["value"][1])) for row in json.load(response)["data"]["result"]]

    def only(query):
        return next((value for _, value in ask(query)), None)

    ours = f"{{job_id={json.dumps(JOB, ensure_ascii=False)}}}"
    until(lambda: (only(f"count_over_time(warptape_job_steps_total{ours}[1m])") or 0) >= 8, "eight scrapes", 60)
    assert only("min_over_time(up[1m])") == 1
    stored = {labels["__name__"] for labels, _ in ask('{__name__=~"warptape_.+"}')}
    assert stored >= {f"warptape_{name}" for name, _, _ in metrics.series}
    assert only('warptape_gpu_utilization_ratio{gpu="1"}') == 0.71
    assert only(
        f"rate(warptape_job_launches_total{ours}[1m]) / ignoring(step) rate(warptape_job_steps_total{ours}[1m])"
    ) == pytest.approx(10, rel=0.2)
    assert (
        0.01 <= only(f"rate(warptape_job_step_seconds_total{ours}[1m]) / rate(warptape_job_steps_total{ours}[1m])") < 1
    )

    (tmp_path / "lost-1").touch()
    until(lambda: only('warptape_gpu_up{gpu="1"}') == 0, "Prometheus to see the loss")
    assert [labels["gpu"] for labels, _ in ask("warptape_gpu_power_watts")] == ["0"]
    assert only('increase(warptape_gpu_events_total{gpu="1",event="lost"}[1m])') >= 1
    server.process.terminate()
    job.finish()
    monitor.stop()
