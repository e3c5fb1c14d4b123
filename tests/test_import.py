"""Kineto's traces and gpufl's logs: what is kept of them, their forms and faults, and the commands that take them."""

import codecs
import gzip
import json
import os
import signal
import subprocess
import urllib.request

import pytest
from browser import Viewer
from harness import PATIENCE_S, until

import tape

# No double holds this to the nanosecond.
START_US, BASE_NS = 1_623_142_623_460_121, 7
START_NS = START_US * 1000 + BASE_NS


def event(category, name, start_us, duration_us, tid=11, **args):
    host = "stream" not in args
    times = {"ts": f"@{START_US + start_us}.001@", "dur": duration_us}
    return {"ph": "X", "cat": category, "name": name, "pid": 10 * host, "tid": tid, **times, "args": args}


def kernel(name, start_us, correlation):
    shape = {"grid": [264, 1, 1], "block": [256, 1, 1], "registers per thread": 64, "shared memory": 2048}
    return event("kernel", name, start_us, 10.003, device=0, stream=7, correlation=correlation, **shape)


MEMORY = {"Device Type": 1, "Device Id": 0, "Addr": 64, "Bytes": 512, "Total Allocated": 512, "Total Reserved": 2048}
EVENTS = [
    kernel("forward_kernel", 50, 1),
    kernel("backward_kernel", 150, 2),
    event("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 12, 2, device=0, stream=7, correlation=3, bytes=4096),
    event("user_annotation", "ProfilerStep#3", 0, 200),
    event("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 5, 15),
    event("cuda_runtime", "cudaMemcpyAsync", 10, 5, correlation=3),
    event("python_function", "train.py(12): main", 25, 50),
    event("python_function", "nn.Module: Linear_0", 28, 40),
    event("cpu_op", "aten::mm", 30, 20, **{"Sequence number": 5}),
    event("cpu_instant_event", "[memory]", 31, 0, **MEMORY) | {"ph": "i"},
    event("cuda_runtime", "cudaLaunchKernel", 35, 5, correlation=1),
    event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 100, 40, tid=12, **{"Sequence number": 5}),
    event("cuda_driver", "cuLaunchKernel", 110, 5, tid=12, correlation=2),
    event("cuda_runtime", "cudaStreamSynchronize", 145, 20, correlation=4),
]
DEVICE = {"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132, "warpSize": 32} | {
    "maxThreadsPerMultiprocessor": 2048,
    "regsPerMultiprocessor": 65536,
    "sharedMemPerMultiprocessor": 233472,
}


def document(events=EVENTS, rank=0):
    header = {"schemaVersion": 1, "deviceProperties": [DEVICE], "distributedInfo": {"rank": rank, "world_size": 2}}
    return header | {"host_name": f"node{rank}", "traceEvents": events, "baseTimeNanoseconds": BASE_NS}


def dump(value, indent=1, **how):
    """A text between two @ is written as a number."""
    return json.dumps(value, indent=indent, **how).replace('"@', "").replace('@"', "").encode()


def log(*records, **how):
    return b"".join(dump({"session_id": "S"} | record, None, **how) + b"\n" for record in records)


def with_unknown_keys(value):
    if isinstance(value, list):
        return [with_unknown_keys(each) for each in value]
    if not isinstance(value, dict):
        return value
    unknown = {"new": {"ts": "x", "name": [1, {"traceEvents": None}], "rate": float("nan")}}
    return unknown | {key: each if key == "kernel_dict" else with_unknown_keys(each) for key, each in value.items()}


BATCH = {"type": "kernel_event_batch", "base_time_ns": START_NS, "columns": ["dt_ns", "kernel_id", "duration_ns"]}
RECORDS = [
    {"type": "job_start", "app": "train", "pid": 10, "ts_ns": START_NS},
    {"type": "dictionary_update", "kernel_dict": {"1": "forward_kernel", "2": "backward_kernel"}},
    BATCH | {"rows": [[50_000, 1, 10_003]]},
    BATCH | {"rows": [[150_000, 2, 10_003]]},
    {"type": "shutdown", "ts_ns": START_NS + 200_000},
]
TRACE, LOG = dump(document()), log(*RECORDS)
pytestmark = pytest.mark.usefixtures("without_thread_sanitizer")
either = pytest.mark.parametrize("content", [TRACE, LOG], ids=["kineto", "gpufl"])


class Folder:
    """Runs commands in the test's folder, and checks that each leaves no temporary tape."""

    def __init__(self, record, path):
        self.record, self.path, self.temporary = record, path, path / "tmp"
        self.temporary.mkdir()
        self.env = {"TMPDIR": str(self.temporary)}

    def write(self, content, name="trace"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        return name

    def run(self, *arguments, status=0):
        done = self.record.warptape(*arguments, env=self.env)
        assert done.returncode == status, done.stderr
        assert not self.leftovers
        return done

    def report(self, name, warning=None):
        done = self.run("report", "--json", name)
        assert warning in done.stderr if warning else not done.stderr
        return json.loads(done.stdout)

    def refusal(self, name):
        done = self.run("report", name, status=1)
        assert not done.stdout
        return done.stderr

    @property
    def leftovers(self):
        return list(self.temporary.iterdir())


@pytest.fixture
def here(record, tmp_path):
    return Folder(record, tmp_path)


def essence(result):
    return {key: result[key] for key in ("totals", "time", "kernels", "scopes", "operators", "complete")}


# ---- What is kept ----


def test_a_trace_keeps_what_findings_need(here):
    result = here.report(here.write(TRACE))
    (process,), (device,), (copy,) = result["processes"], result["devices"], result["copies"]
    assert (process["pid"], process["rank"], process["host"], process["start_ns"]) == (10, 0, "node0", START_NS + 1)
    assert (device["name"], device["arch"], device["sm_count"]) == ("NVIDIA H100", "sm_90", 132)
    assert (result["totals"]["kernel_time_ns"], result["time"]["span_ns"]) == (20_006, 148_003)
    assert (copy["direction"], copy["from_memory"], copy["bytes"]) == ("to_device", "pageable", 4096)
    assert [(row["name"][:21], row["kernels"]) for row in result["scopes"]] == [
        ("ProfilerStep#3", 2),
        ("enumerate(DataLoader)", 0),
    ]
    assert [(row["count"], row["mean_ns"]) for row in result["steps"]] == [(1, 200_000)]
    assert result["host_time"]["sync_ns"] == 20_000
    assert result["memory"][0]["peak_bytes"] == 512 and result["framework_memory"][0]["peak_reserved_bytes"] == 2048
    kernels = {row["name"]: row for row in result["kernels"]}
    (shape,) = kernels["forward_kernel"]["shapes"]
    assert (shape["registers"], shape["static_shared_bytes"], shape["theoretical_occupancy"]) == (64, 2048, 0.5)
    (forward,), (backward,) = kernels["forward_kernel"]["origins"], kernels["backward_kernel"]["origins"]
    assert (forward["operator"], backward["backward"]) == ("aten::mm", "MmBackward0")
    for origin in forward, backward:
        assert (origin["module"], origin["file"], origin["line"]) == ("Linear_0", "train.py", 12)


def test_an_event_without_a_time_is_left_out_and_counted(here):
    faults = {"ts": 0, "dur": 0}, {"ts": 0, "dur": START_US}, {"dur": -1}, {"ts": None}, {"ts": "-1"}, {"ph": "B"}
    untimed = [kernel("lost", 0, 9) | fault for fault in faults] + [event("cpu_op", "aten::mm", 0, -1)]
    result = here.report(here.write(dump(document(EVENTS + untimed))))
    assert (result["totals"]["kernels"], result["totals"]["lost"]) == (2, 6)
    assert [note["message"] for note in result["notes"]] == ["7 events without a usable time left out"]


# ---- Files as people have them ----

FORMS = {
    "byte order mark": lambda text: codecs.BOM_UTF8 + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "blank lines": lambda text: b"\n \n" + text.replace(b"\n", b"\n\n\t\n") + b"\n\n",
    "no last newline": bytes.rstrip,
    "gzip": gzip.compress,
    "gzip in two parts": lambda text: gzip.compress(text[:300]) + gzip.compress(text[300:]),
}


@either
def test_the_form_and_the_name_of_a_file_do_not_matter(here, content):
    expected = essence(here.report(here.write(content)))
    assert expected["totals"]["kernel_time_ns"] == 20_006 and expected["complete"]
    for form, change in FORMS.items():
        assert essence(here.report(here.write(change(content)))) == expected, form
    for name in ("plain.json.gz", "my trace (1).TXT", "x.device.log", "größe.log"):
        assert essence(here.report(here.write(content, name))) == expected, name


def test_the_order_of_keys_and_events_and_unknown_keys_do_not_matter(here):
    expected = essence(here.report(here.write(TRACE)))
    changed = [
        dump(document(), sort_keys=True),
        dump(document(EVENTS[::-1]), None),
        dump(with_unknown_keys(document())),
    ]
    for content in changed:
        assert essence(here.report(here.write(content))) == expected
    expected = essence(here.report(here.write(LOG)))
    for content in log(*RECORDS, sort_keys=True), log(*with_unknown_keys(RECORDS), {"type": "new"}):
        assert essence(here.report(here.write(content))) == expected


def test_a_logs_counters_may_be_quoted_like_its_other_numbers(here):
    for value in 20.5, "20.5":
        counters = {"type": "kernel_perf_metric_event", "kernel_name": "forward_kernel", "l1_hit_rate_pct": value}
        result = here.report(here.write(log(*RECORDS, counters)))
        assert result["profile"]["kernels"][0]["counters"] == {"l1_hit_percent": 20.5}, value


def test_a_bare_list_of_events_is_a_trace(here):
    expected = essence(here.report(here.write(dump({"traceEvents": EVENTS}))))
    assert expected["totals"]["kernels"] == 2
    assert essence(here.report(here.write(dump(EVENTS)))) == expected


@either
def test_a_name_may_hold_any_bytes(here, content):
    content = content.replace(b"forward_kernel", b"caf\xe9 \xff").replace(b"backward_kernel", rb"\u00e9\ud83d\ude00\"")
    assert {row["name"] for row in here.report(here.write(content))["kernels"]} == {"caf\ufffd \ufffd", 'é😀"'}


@pytest.mark.parametrize("indent", [1, None])
def test_kineto_leaves_the_quotes_in_a_name_unescaped(here, indent):
    content = dump(document(), indent).replace(b"forward_kernel", b'f("a", "b")').replace(b"backward_kernel", b'5" "')
    assert {row["name"] for row in here.report(here.write(content))["kernels"]} == {'f("a", "b")', '5" "'}
    # A missing comma must not make a name of all up to the next event's.
    assert "a comma" in here.refusal(here.write(dump(document(), indent).replace(b'_kernel",', b'_kernel"', 1)))


def test_a_trace_is_read_from_a_pipe(here):
    command, env = [here.record.program, "report", "--json", "/dev/stdin"], here.record.environment(here.env)
    trace, log = (subprocess.run(command, input=content, capture_output=True, env=env) for content in (TRACE, LOG))
    assert json.loads(trace.stdout)["totals"]["kernels"] == 2
    assert log.returncode == 1 and b"is a gpufl log, which cannot be piped" in log.stderr


def test_a_folder_gives_each_rank_once(here):
    here.write(dump(document(rank=1)), "ranks/second")
    here.write(b'{"lr": 0.1}', "ranks/config.json")
    here.write(b"[12:00] notes", "ranks/README")
    for plain, packed in (TRACE, TRACE), (TRACE[:-900], TRACE), (TRACE, TRACE[:-900]):
        here.write(plain, "ranks/0.json")
        here.write(gzip.compress(packed), "ranks/0.json.gz")
        assert [(row["rank"], row["kernels"]) for row in here.report("ranks")["processes"]] == [(0, 2), (1, 2)]
    here.write(gzip.compress(dump(document(rank=2))), "ranks/0.json.gz")
    assert [row["rank"] for row in here.report("ranks")["processes"]] == [0, 1, 2]
    here.write(TRACE, "ranks/copy")
    assert "would count twice" in here.refusal("ranks")


def test_a_rank_without_events_is_named_and_unless_whole_makes_the_run_incomplete(here):
    here.write(TRACE, "ranks/1.json")
    other = dump(document([{"ph": "M", "name": "process_name"}, *EVENTS], rank=1))
    for name, content, warning, complete in [
        ("0.json", b"", "is empty", False),
        ("0.json.tmp", b"", "is empty", False),
        ("0", other[:30], "is cut off", False),
        ("2", other[: other.index(b"forward_kernel")], "is cut off", False),
        ("2", dump(document([], rank=1)), "holds no event", True),
    ]:
        path = here.path / here.write(content, f"ranks/{name}")
        result = here.report("ranks", warning=f"ranks/{name} {warning}")
        assert (result["totals"]["kernels"], result["complete"]) == (2, complete)
        assert [row["complete"] for row in result["processes"]] == [True, complete]
        assert len(result["runs"]) == 1 and result["processes"][1]["start_ns"] > START_NS
        path.unlink()


def test_tensorboards_folders_give_a_run_for_each_cycle(here):
    for rank, cycle in (0, 0), (0, 1), (1, 0), (1, 1), (2, 1):
        trace = document(rank=rank) | {"baseTimeNanoseconds": cycle * 10**9}
        here.write(dump(trace), f"logs/worker{rank}/node_10.{cycle}.pt.trace.json")
    runs = {}
    for row in here.report("logs")["processes"]:
        runs.setdefault(row["run"], []).append((row["rank"], (row["start_ns"] - START_US * 1000) // 10**9))
    assert sorted(runs.values()) == [[(0, 0), (1, 0)], [(0, 1), (1, 1), (2, 1)]]
    here.write(TRACE, "logs/own.json")
    assert len(here.report("logs", warning="those in subfolders such as worker")["processes"]) == 1


@pytest.mark.parametrize("trace", ["trace.json", "torch/trace.json"])
@pytest.mark.parametrize("log", ["run.device.log", "gpufl/run.device.log", "gpufl/session/device.1.log"])
def test_a_folder_with_both_kinds_is_refused(here, trace, log):
    here.write(TRACE, f"mixed/{trace}")
    here.write(b"booted\n", "mixed/other/old.system.log")
    assert here.report("mixed")["totals"]["kernels"]
    here.write(LOG, f"mixed/{log}")
    assert "holds both PyTorch traces and gpufl logs" in here.refusal("mixed")


def test_traces_that_lie_days_apart_share_neither_a_run_nor_a_gpu(here):
    for day in 0, 2:
        header = {"schemaVersion": 1, "deviceProperties": [DEVICE | {"name": f"GPU of day {day}"}]}
        here.write(
            dump(header | {"traceEvents": EVENTS, "baseTimeNanoseconds": day * 86400 * 10**9}), f"logs/{day}.json"
        )
    report = here.report("logs")
    assert len(report["runs"]) == 2
    assert [row["name"] for row in report["devices"]] == ["GPU of day 0", "GPU of day 2"]


# ---- Cut and faulty files ----


@either
@pytest.mark.parametrize("packed", [False, True])
def test_a_cut_file_gives_what_it_holds(here, content, packed):
    # Inside the second kernel's text, inside its number, and between its members.
    places = [content.rindex(b"backward_kernel" if content == TRACE else b"kernel_event_batch") + 3]
    places += [content.index(b"10.003" if content == TRACE else b"10003", places[0]) + more for more in (2, -1)]
    for place in places:
        # Level 0 stores the text as it is, after 15 bytes.
        cut = gzip.compress(content, 0)[: place + 15] if packed else content[:place]
        result = here.report(here.write(cut), warning="trace")
        assert [(row["name"], row["total_ns"]) for row in result["kernels"]] == [("forward_kernel", 10_003)]
        assert not result["complete"] and "line" in result["notes"][0]["message"]


def test_a_torn_log_warns_once_for_all_its_sessions(here):
    content = LOG + LOG.replace(b'"S"', b'"T"')[:-9]
    assert here.run("report", here.write(content)).stderr.count("unreadable line") == 1


def damaged(content):
    packed = gzip.compress(content)
    return packed[:-8] + bytes(4) + packed[-4:]


def place_of(text):
    offset = TRACE.index(text)
    line = TRACE[:offset].count(b"\n") + 1
    return f"line {line}, byte {offset + 1}"


NAME = b'"backward_kernel"'
REFUSALS = {
    "bare word": (TRACE.replace(NAME, b"oops"), f"{place_of(NAME)}: a value was expected"),
    "missing comma": (TRACE.replace(NAME + b",", NAME), ": a comma or a closing bracket was expected"),
    "second document": (TRACE + TRACE, f"byte {len(TRACE) + 1}: more follows its end"),
    "events of another type": (dump({"traceEvents": {}}), "line 2, byte 20: traceEvents must be a list"),
    "event of another type": (dump(document([*EVENTS, 5])), ": an event must be an object"),
    "time in words": (TRACE.replace(b"10.003", b'"10,003"'), ": a time must be a number of microseconds"),
    "nesting": (TRACE.replace(NAME, b"[" * 62), ": it is nested deeper than the limit of 64 levels"),
    "long number": (TRACE.replace(b"10.003", b"1" * 513), ": a number is longer than the limit of 512"),
    "checksum": (damaged(TRACE), "its gzip data is damaged"),
    "no events": (dump(document([])), "holds no event with a time"),
    "only a header": (TRACE[:100], "is cut off at line 7, before its first event"),
    "other JSON": (b'{"lr": 0.1}', "is JSON, but holds no events"),
    "no JSON": (b"epoch,loss\n", "a PyTorch trace or a gpufl log: line 1, byte 1: a value was expected"),
    "nothing": (b"", "is empty"),
    "UTF-16": (TRACE.decode().encode("utf-16"), "line 1, byte 1: it is UTF-16"),
    "log with prose": (LOG.replace(b"\n", b"\noops\n", 1), "line 2: a value was expected"),
    "log with nesting": (LOG + b"[" * 65 + b"\n", "line 6: it is nested deeper than the limit of 64 levels"),
    "log with a bad row": (LOG.replace(b"10003", b'"ten"', 1), "line 3: a row must hold numbers"),
    "log with a short row": (LOG.replace(b"1, 10003", b"10003", 1), "line 3: a row must have a cell for each column"),
    "log and its copy": (LOG + LOG, "line 8: these kernels came before"),
    "log with a bare batch": (LOG + log(BATCH), "line 6: a batch must have columns, rows"),
    "log with other JSON": (LOG + b"{}", "line 6: a record must have a type and a session_id"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_anything_else_is_refused_with_file_position_and_cause(here, fault):
    content, cause = REFUSALS[fault]
    message = here.refusal(here.write(content, "faulty"))
    assert "faulty" in message and cause in message


@either
def test_the_limits_are_as_stated(here, content):
    def with_member(value):
        return here.write(
            content.replace(b"{", b'{"schemaVersion": 1, "session_id": "S", "x": %s,' % value, 1), "x.device.log"
        )

    assert here.report(with_member(b"[" * 63 + b"]" * 63))["complete"]
    assert "limit of 64 levels" in here.refusal(with_member(b"[" * 64 + b"]" * 64))
    assert here.report(with_member(b'"%s"' % (b"x" * 2**24)))["complete"]
    assert "a text is longer than the limit of 16 MiB" in here.refusal(with_member(b'"%s"' % (b"x" * (2**24 + 1))))


def test_an_endless_line_of_a_log_is_refused(here, without_sanitizers):
    message = here.refusal(here.write(LOG + b"x" * 2**26))
    assert "from line 6 on: a line is longer than the limit of 64 MiB" in message


# ---- Commands ----


@either
def test_every_reading_command_takes_a_trace(here, content):
    name = here.write(content)
    assert "another tool traced" in here.run("last", name).stdout.lower()
    assert "backward_kernel" in here.run("diff", "--json", name, name).stdout
    assert "kernel" in here.run("check", name, "--baseline", name).stdout
    here.run("export", name, "-o", "kernels.csv")
    assert "backward_kernel" in (here.path / "kernels.csv").read_text()
    with Viewer(here.record.program, here.path / name, env=here.record.environment(here.env)) as viewer:
        assert len(here.leftovers) == 1
        assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.link).status == 200
    assert not here.leftovers


@either
def test_import_makes_a_tape_that_reads_alike(here, content):
    name = here.write(content)
    assert "imported 1 process with 2 kernels into out/run" in here.run("import", name, "-o", "out/run").stderr
    assert essence(here.report("out/run")) == essence(here.report(name))
    assert [row["duration_ns"] for row in tape.read(here.path / "out/run")[0].rows("kernel")] == [10_003] * 2
    assert "holds this trace already" in here.run("import", name, "-o", "out/run", status=1).stderr
    assert len(os.listdir(here.path / "out/run")) == 1
    assert "is a tape already" in here.run("import", "out/run", "-o", "again", status=1).stderr


def test_import_takes_all_its_traces_or_none(here):
    ranks = [here.write(dump(document(rank=rank)), f"{rank}.json") for rank in range(2)]
    for last, cause in (here.write(b"[oops", "bad.json"), "bad.json"), ("absent", "absent"), (ranks[0], "count twice"):
        assert cause in here.run("import", *ranks, last, "-o", "run", status=1).stderr
        assert not (here.path / "run").exists()
    here.run("import", *ranks, "-o", "run")
    assert [row["rank"] for row in here.report("run")["processes"]] == [0, 1]
    logs = [here.write(LOG, f"app.{channel}.log") for channel in ("device", "scope")]
    assert "name the logs' folder" in here.run("import", *logs, "-o", "logs", status=1).stderr
    assert "needs a trace and a folder" in here.run("import", *ranks, status=2).stderr


# ---- Temporary tapes ----


def test_a_folder_that_cannot_be_written_is_named(here):
    done = here.record.warptape("report", here.write(TRACE), env={"TMPDIR": "absent"})
    assert done.returncode == 1 and "absent: No such file or directory; name another folder in TMPDIR" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_temporary_tape_for_long(here, number):
    waiting = here.record.spawn(here.record.program, "report", "/dev/stdin", env=here.env)
    until(lambda: list(here.temporary.glob("*/.claimed")), "a temporary tape")
    in_use = here.leftovers
    assert here.record.warptape("report", here.write(TRACE), env=here.env).returncode == 0
    assert here.leftovers == in_use
    waiting.process.send_signal(number)
    assert waiting.process.wait(PATIENCE_S) == -number
    assert here.leftovers == (in_use if number == signal.SIGKILL else [])
    here.report("trace")


def test_python_opens_traces_warns_refuses_and_cleans_up(here, python):
    here.write(TRACE[: TRACE.index(b"backward_kernel")], "cut")
    here.write(LOG + b"oops\n", "faulty")
    script = """
        import ctypes, os, warnings, warptape
        with warptape.open("cut") as cut, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(len(list(cut["kernel"])), len(list(cut["copy"])), len(caught), caught[0].message)
        try:
            warptape.open("faulty")
        except warptape.Error as error:
            print(error)
        assert not os.listdir(os.environ["TMPDIR"])
        never_freed = warptape.open("faulty", skip_bad_lines=True)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(never_freed._reader))
        if not os.fork():
            raise SystemExit
        os.wait()
        print(len(list(never_freed["kernel"])))
    """
    warning, refusal, kernels = python(script, env=here.env).stdout.splitlines()
    assert warning.startswith("1 0 1 ") and "cut is cut off at line" in warning
    assert "faulty: line 6" in refusal and kernels == "2"
    assert not here.leftovers
