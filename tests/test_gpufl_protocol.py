"""gpufl's protocol, with `warptape serve` as its server and as its client, and remote configurations."""

import gzip
import json
import os
from collections import Counter

import gpufl_logs
import pytest
from collecting import Collector, assert_ran_unconfigured
from gpufl_server import Client, Mock
from harness import until

import tape

SESSION = "0a1b2c3d-0000-4000-8000-000000000001"
START_NS = 1780000000000000000
WORK = "scope step '' { launch 3 sync } shutdown"
IMPORTS = "import driver, json; from warptape import gpufl\nif True:\n"


def line(kind, session=SESSION, **fields):
    return json.dumps({"type": kind, "session_id": session, **fields}, separators=(",", ":"))


def batch(number):
    columns = ["dt_ns", "kernel_id", "stream_id", "duration_ns", "corr_id"]
    rows = [[100 * i, 1, 7, 50, 10 * number + i] for i in range(2)]
    return line(
        "kernel_event_batch", batch_id=number, base_time_ns=START_NS + 1000 * number, columns=columns, rows=rows
    )


OPENING = [
    line("job_start", pid=7, app="blur", ts_ns=START_NS, hostname="node1"),
    line("dictionary_update", kernel_dict={"1": "blur(float*)"}),
]
DETAIL = line("kernel_detail", corr_id=10, grid="(64,1,1)", block="(32,1,1)", user_scope="frame|blur(float*)")
SHUTDOWN = line("shutdown", pid=7, app="blur", ts_ns=START_NS + 10**6)


def packed(*lines):
    return gzip.compress("\n".join(lines).encode())


def report_of(collector, session, kernels):
    """Once the session's run has ended, and holds at least that many."""
    path = collector.runs / f"gpufl-{session}"
    until(lambda: any(s.count("kernel") >= kernels and s.count("end") for s in tape.read(path)), "the run")
    return collector.report(path.name)


def configure(collector, name, text):
    (collector.data / "configs").mkdir(parents=True, exist_ok=True)
    (collector.data / "configs" / name).write_text(text)


@pytest.fixture
def collector(record):
    with Collector(record, "--max-unpacked", "1M", "--max-age", "1h") as server:
        yield server


@pytest.fixture
def mock():
    with Mock() as server:
        yield server


@pytest.fixture
def gpufl(record, build):
    return gpufl_logs.player(record, build)


def logged(base):
    return [record for channel in gpufl_logs.CHANNELS for record in gpufl_logs.flat(base, channel).records]


def distinct(records):
    return {json.dumps(record) for record in records}


def test_uploads_of_both_kinds_are_stored_once_and_outlive_the_collector(collector):
    collector.start()
    client = Client(collector.url)
    # The names come after the rows that use them, as when an earlier file is sent again later.
    for _ in range(2):
        assert client.file(SESSION, packed(batch(1), DETAIL)) == (200, {"accepted": 2, "rejected": 0, "errors": []})
    for text in [*OPENING, batch(2), batch(2), batch(1)]:
        status, answer = client.record(text)
        assert (status, answer["status"], answer["eventType"]) == (200, "success", json.loads(text)["type"])
    collector.kill()
    spool = collector.data / "gpufl" / SESSION / "received.log.gz"
    assert gzip.decompress(spool.read_bytes()).decode().split() == [batch(1), DETAIL, *OPENING, batch(2), batch(1)]
    with spool.open("ab") as torn:
        torn.write(packed(batch(9))[:30])

    collector.start()
    run = collector.runs / f"gpufl-{SESSION}"
    assert until(lambda: tape.read(run), "what was acknowledged")[0].count("kernel") == 4
    assert Client(collector.url).file(SESSION, packed(*OPENING, batch(2), batch(3), SHUTDOWN))[0] == 200
    report = report_of(collector, SESSION, 6)
    assert report["complete"] and [(k["name"], k["calls"]) for k in report["kernels"]] == [("blur(float*)", 6)]
    assert [scope["kernels"] for scope in report["scopes"] if scope["name"] == "frame"] == [1]
    (stream,) = tape.read(run)
    assert stream.labels["host"] == "node1" and not stream.rows("note")

    collector.kill()
    spool.with_name("imported").unlink(missing_ok=True)  # so that an import meets the expiry
    os.utime(spool.with_name("index"), (0, 0))
    collector.start()
    until(lambda: not spool.parent.exists(), "--max-age to delete what was received")
    assert "no new tape" not in collector.run.stderr


def test_the_collector_refuses_what_is_wrong_and_says_why(collector):
    writer, reader = collector.new_key("write"), collector.new_key("read")
    collector.start()
    configure(collector, "light.json", '{"profiling_engine": "Monitor"}')
    client, stranger = Client(collector.url, writer), Client(collector.url)
    assert stranger.send("info/version")[1]["supported"] == ["1"]
    assert stranger.send("config?config=light", headers={"X-API-Key": writer}) == (200, {"profiling_engine": "Monitor"})
    refusals = [
        (stranger.send("config?config=light"), 401, "key"),
        (stranger.record(batch(1)), 401, "key"),
        (Client(collector.url, reader).file(SESSION, packed(batch(1))), 403, "key"),
        (client.send("config?config=heavy"), 404, "configs/heavy.json"),
        (client.send("config?config=../configs/light"), 400, "name"),
        (client.send("config"), 400, "name"),
        (client.send("events/job_start", OPENING[0]), 400, "`data`"),
        (client.record(line("job_start", "../runs")), 400, "session_id"),
        (client.file("../runs", packed(batch(1))), 400, "X-GpuFlight-Session-Id"),
        (client.file(SESSION, packed(batch(1), "\n" * 2**20)), 413, "--max-unpacked"),
        (client.file(SESSION, packed(batch(1))[:-9]), 400, "cut short"),
        (client.file(SESSION, packed("text")), 400, "line 1"),
        (client.send("events/import/torch-profiler", "{}"), 400, "multipart"),
    ]
    for (status, answer), expected, word in refusals:
        assert status == expected and word in answer["error"], answer
    assert not (collector.data / "gpufl").exists() and not list(collector.runs.iterdir())
    _, answer = client.file(SESSION, packed(batch(1), "{", line("shutdown", "other"), line("scope_event_batch")))
    assert (answer["accepted"], answer["rejected"]) == (1, 3) and [e["line"] for e in answer["errors"]] == [2, 3, 4]
    assert writer not in collector.run.stderr


def test_a_live_upload_sends_each_record_once_and_in_order(gpufl, mock, tmp_path):
    mock.refusals = [200, 503]
    env = {"GPUFL_BACKEND_URL": f"{mock.url[7:]}/ignored", "GPUFL_API_KEY": "gpfl_key", "GPUFL_API_PATH": "in/v2/"}
    run = gpufl(f"init log_path=x launch 1 sync wait {WORK}", wait=False, env=env | {"GPUFL_REMOTE_UPLOAD": 1})
    until(lambda: any(r.path == "/in/v2/events/kernel_detail" for r in mock.requests), "records of the running job")
    assert run.finish().stderr == ""
    requests = mock.taken()
    records = [request.records[0] for request in requests]
    assert distinct(records) == distinct(logged(tmp_path / "x")) and len(records) == len(distinct(records))
    assert (records[0]["type"], records[-1]["type"]) == ("job_start", "shutdown")
    for request, sent in zip(requests, records, strict=True):
        assert request.path == f"/in/v2/events/{sent['type']}" and request.headers["X-GpuFlight-Wire-Version"] == "1"
        assert request.headers["Authorization"] == "Bearer gpfl_key"
        assert json.loads(request.body).keys() == {"data", "agentSendingTime", "hostname", "ipAddr"}
    assert not (tmp_path / "x.outbox").exists() and "gpfl_key" not in str(run.stream.labels)


def test_a_session_outlasts_a_server_that_refuses_it_or_is_missing(gpufl, mock, tmp_path):
    mock.refusals = [401] * 9
    run = gpufl(f"init log_path=x,remote_upload=true,backend_url={mock.url} {WORK}")
    assert "401" in run.stderr and "upload_logs" in run.stderr and len(mock.refusals) == 8
    run = gpufl(f"init log_path=x,remote_upload=true,config_name=light {WORK}")
    assert run.stderr.count("there is no default server") == 2
    assert len(gpufl_logs.flat(tmp_path / "x", "device").rows("kernel_event")) == 6
    assert not (tmp_path / "x.outbox").exists()


def test_a_server_that_quotes_the_key_does_not_get_it_into_a_warning(python, mock):
    mock.receipt = {"rejected": 1, "errors": [{"reason": "not for gpfl_key"}]}
    source = """
        with gpufl.session(log_path="x"):
            pass
        gpufl.upload_logs(api_key="gpfl_" + "key", backend_url=os.environ["URL"])
    """
    run = python(f"import os; {IMPORTS}{source}", env={"URL": mock.url})
    assert "rejected 1" in run.stderr and "gpfl_key" not in run.stderr


def test_sessions_reach_our_collector_from_cpp(gpufl, collector, tmp_path):
    key = collector.new_key("write")
    collector.start()
    configure(collector, "all.json", '{"enable_memory_tracking": true}')
    server = f"backend_url={collector.url},api_key={key}"
    live = gpufl(f"init log_path=x,{server},config_name=all,remote_upload=true {WORK} upload x {collector.url} {key}")
    assert live.printed("upload") == ["1 3"] and "gpufl::" not in live.stderr
    session = logged(tmp_path / "x")[0]["session_id"]
    assert report_of(collector, session, 3)["totals"]["kernels"] == 3
    (stream,) = tape.read(collector.runs / f"gpufl-{session}")
    assert (stream.count("kernel"), stream.count("range"), stream.count("memory")) == (3, 1, 1)


def test_a_remote_configuration_of_gpufl_comes_first_and_names_no_place(gpufl, mock, tmp_path):
    mock.config = dict.fromkeys(["enable_memory_tracking", "enable_kernel_details"], True) | {
        "enable_synchronization": False,
        "profiling_engine": "Monitor",
        "log_path": "theirs",
        "config_file": "theirs.json",
        "remote_upload": True,
    }
    (tmp_path / "own.json").write_text(json.dumps({"profiling_engine": "Trace", "remote_config": mock.url}))
    run = gpufl(f"init 'app_name=x,config_file=own.json,api_key=k,config_name=a b&c,enable_synchronization=1' {WORK}")
    (request,) = mock.requests
    assert request.path == "/api/v1/config?config=a%20b%26c" and request.headers["X-API-Key"] == "k"
    types = Counter(record["type"] for record in logged(tmp_path / "x"))
    assert types["memory_alloc_event_batch"] and types["kernel_detail"] == 3 and types["synchronization_event_batch"]
    assert run.stderr.count("a server may not set it") == 3 and not list(tmp_path.glob("theirs*"))
    mock.config = b"<html>"
    run = gpufl(f"init log_path=x,backend_url={mock.url},config_name=light shutdown")
    assert run.printed("init") == ["running"] and "the remote configuration is not JSON" in run.stderr


def test_upload_logs_resumes_from_its_cursor(python, mock, tmp_path):
    mock.refusals, mock.versions = [200, 500, 500, 429, 200, 413], ["2"]
    source = """
        def upload(**options):
            result = gpufl.upload_logs(log_path="x", api_key="k", retry_delay_ms=1, **options)
            print("result", json.dumps(vars(result)))
        for layout in ("flat", "session"):
            with gpufl.session(log_path="x" if layout == "session" else "flat", log_layout=layout):
                driver.launch()
        upload()
        upload()
        upload()
        upload(force=True)
        upload(session_id="absent")
        for _ in range(2):
            print("flat", gpufl.upload_logs(log_path="flat", all_sessions=True).files_processed)
    """
    run = python(IMPORTS + source, env={"GPUFL_BACKEND_URL": mock.url})
    first, second, repeated, forced, absent = map(json.loads, run.printed("result"))
    counts = [
        (r["success"], r["files_processed"], r["files_skipped_by_cursor"]) for r in (first, second, repeated, forced)
    ]
    assert counts == [(False, 2, 0), (True, 2, 2), (False, 0, 4), (True, 4, 0)]
    assert ["wire version" in first["warnings"][0], "500" in first["warnings"][1], "413" in first["warnings"][2]] == [
        True
    ] * 3
    assert (
        "force" in repeated["warnings"][-1] and "absent" in absent["warnings"][0] and run.printed("flat") == ["3", "0"]
    )
    requests = mock.taken()
    (folder,) = (path for path in (tmp_path / "x").iterdir() if path.is_dir())
    files = sorted(gzip.decompress(path.read_bytes()) for path in folder.glob("*.log.gz"))
    assert sorted(gzip.decompress(request.body) for request in requests[:4]) == files
    assert forced["events_uploaded"] == sum(file.count(b"\n") for file in files) and len(forced["spool_ids"]) == 4
    assert forced["bytes_uploaded"] == sum(len(request.body) for request in requests[4:8])
    wanted = {"Authorization": "Bearer k", "Content-Encoding": "gzip", "X-GpuFlight-Session-Id": folder.name}
    assert wanted.items() <= dict(requests[0].headers).items()
    cursor = json.loads((tmp_path / "x/.gpufl-upload-cursor.json").read_text())
    assert cursor["schema_version"] == 2 and f"{folder.name}/device.1.log.gz" in cursor["uploaded_files"]
    assert cursor["completed_sessions"][folder.name]["events"] == forced["events_uploaded"]


def test_sessions_and_traces_reach_our_collector_from_python(python, collector, tmp_path):
    key = collector.new_key("write")
    collector.start()
    kernel = {"ph": "X", "cat": "kernel", "name": "blur", "ts": 10, "dur": 5, "args": {"device": 0, "stream": 7}}
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": [kernel]}))
    source = f"""
        gpufl.init(log_path="x")
        with gpufl.session(log_path="x", backend_url="{collector.url}"):
            driver.launch()
            driver.sync()
        for endpoint in (None, *["{collector.url}/api/v1/events/import/torch-profiler"] * 2):
            try:
                print("trace", gpufl.torch.import_trace("trace.json", endpoint=endpoint))
            except RuntimeError as error:
                print("trace", error)
    """
    run = python(IMPORTS + source, env={"GPUFL_API_KEY": key})
    nowhere, address, again = run.printed("trace")
    assert "there is no default server" in nowhere and address == again and address.startswith(collector.url)
    assert report_of(collector, logged(tmp_path / "x")[-1]["session_id"], 1)["totals"]["kernels"] == 1
    _, trace = sorted(collector.runs.iterdir())
    assert trace.name in address and [stream.count("kernel") for stream in tape.read(trace)] == [1]


def options_of(run):
    pairs = (text.split("=", 1) for text in run.stdout.splitlines() if text.startswith("WARPTAPE_"))
    return {name.removeprefix("WARPTAPE_").lower(): value for name, value in pairs}


@pytest.mark.parametrize("mode", ["record", "watch"])
def test_a_remote_configuration_lies_between_the_defaults_and_the_file(record, collector, tmp_path, mode):
    key = collector.new_key("write")
    collector.start()
    allowed = "".join(f"{name} = 1s\n" for name in ("telemetry", "delay", "duration", "max-age"))
    local = (
        "cupti",
        "ring-dir",
        "output",
        "push",
        "api-key-file",
        "config-url",
        "torch",
        "min-free",
        "job",
        "unheard-of",
    )
    configure(collector, "fleet.conf", allowed + "".join(f"{name} = {tmp_path}/theirs\n" for name in local))
    (tmp_path / "own.conf").write_text("delay = 2s\nduration = 2s\nmax-age = 2s\nconfig-name = fleet\n")
    env = {"WARPTAPE_DURATION": "3s", "WARPTAPE_MAX_AGE": "3s", "WARPTAPE_API_KEY": key}
    run = record(
        "env",
        mode=mode,
        options=["--config", "own.conf", "--max-age=4s", "--push", collector.url, "--push-wait=10s"],
        env=env,
    )
    options = options_of(run)
    assert [options[name] for name in ("telemetry", "delay", "duration", "max_age")] == [
        f"{n}{'0' * 9}ns" for n in "1234"
    ]
    assert "theirs" not in run.stdout and not (tmp_path / "theirs").exists() and ", ".join(local) in run.stderr
    assert run.launcher.labels["config_name"] == "fleet"


def test_a_job_runs_whatever_becomes_of_its_remote_configuration(record, mock):
    cases = [
        (b"telemetry = 1s\nmax-size = lots\n", "fleet:2: max-size"),
        (b"telemetry = 1s\ndelay = 1s\n", "choose one"),
        (b"<html>\x1b[2J", "expected `option = value`"),
    ]
    for mock.config, word in cases:
        run = record("env", options=["--config-name", "fleet", "--config-url", mock.url, "--scope", "step"])
        assert_ran_unconfigured(run, word)
    run = record("env", options=["--config-name", "fleet"])
    assert run.returncode == 2 and "--config-url" in run.stderr
