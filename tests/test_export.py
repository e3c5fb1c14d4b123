"""`warptape export` and `Tape.export`. test_export_peers.py opens the outputs in the tools that they are for."""

import csv
import gzip
import json
import os
import pty
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from checks import incidents
from exports import EXAMPLE, NAMES, WATCHED, Commands, hostile_trace, shared
from harness import PATIENCE_S, until

import tape

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("without_thread_sanitizer")]

OUTPUTS = ["t.pftrace", "t.json", "t.csv", "t.sqlite", "t.folded", "t.ndjson"]
PERIOD = ("--from", "1s", "--to", "1.1s")
PAUSED = r"process \d+ was not traced for [\d.]+ \S+: paused"


@pytest.fixture
def commands(record):
    return Commands(record)


@pytest.fixture
def hostile(tmp_path):
    return hostile_trace(tmp_path / "hostile.json")


@pytest.fixture
def paused(record, play):
    run = record.start(*play("launch empty sync print ready wait"))
    run.expect("ready")
    assert run.ctl("pause").returncode == 0
    return run.finish()


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def weights(path):
    lines = (line.rpartition(" ") for line in path.read_text().split("\n")[:-1])
    return {stack: int(weight) for stack, _, weight in lines}


def fields(message):
    """A protobuf message's (number, value) pairs."""

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    at = 0
    while at < len(message):
        number, wire = divmod(varint(), 8)
        if wire == 0:
            yield number, varint()
        else:
            size = varint() if wire == 2 else {1: 8}[wire]
            yield number, message[at : at + size]
            at += size


def slices(path, category):
    """The name and duration of each slice of a Perfetto trace, whose end follows its beginning. An instant has None."""
    words, found, begun_ns = {}, [], None
    for packet in (dict(fields(packet)) for _, packet in fields(path.read_bytes())):
        for kind, entry in fields(packet.get(12, b"")):
            entry = dict(fields(entry))
            words[kind, entry[1]] = entry[2].decode()
        event = dict(fields(packet.get(11, b"")))
        if begun_ns is not None and event.get(9) == 2:
            found[-1] = (found[-1][0], packet[8] - begun_ns)
        begun_ns = packet[8] if words.get((1, event.get(3))) == category else None
        if begun_ns is not None:
            found.append((words[2, event[10]], None))
    return found


def strays(folder):
    return sorted(path.name for path in folder.iterdir() if path.name not in ("logs", "rings"))


@pytest.mark.parametrize("flags", [(), PERIOD])
def test_each_format_holds_the_reports_kernels(commands, flags):
    totals = commands.report(EXAMPLE, *flags)["totals"]
    expected = (totals["kernels"], totals["kernel_time_ns"])
    assert 0 < totals["kernels"] < 2800 if flags else totals["kernels"] == 2800
    made = {Path(output).suffix: commands.export(EXAMPLE, output, *flags) for output in OUTPUTS}
    durations = {
        "perfetto": [duration_ns for _, duration_ns in slices(made[".pftrace"], "kernel")],
        "csv": [int(row["duration_ns"]) for row in rows_of(made[".csv"])],
        "sqlite": [ns for (ns,) in query(made[".sqlite"], "select duration_ns from kernel")],
    }
    assert {name: (len(each), sum(each)) for name, each in durations.items()} == dict.fromkeys(durations, expected)
    assert sum(weights(made[".folded"]).values()) == totals["gpu_ns"]
    assert commands.report(made[".json"])["totals"] == totals
    again = commands.report(made[".ndjson"])["totals"]
    assert (again["kernels"], again["kernel_time_ns"], again["gpu_ns"]) == (*expected, totals["gpu_ns"])


def test_tables_have_the_tapes_times_and_all_come_in_a_directory(commands):
    folder = commands.export(EXAMPLE, "tables/", "--format", "csv")
    database = commands.export(EXAMPLE, "t.db")
    tables = {name for (name,) in query(database, "select name from sqlite_master where type = 'table'")}
    assert {path.stem for path in folder.iterdir()} == tables - {"warning"} > {"kernel", "copy", "loss", "process"}
    stored = Counter((row["start_ns"], row["bytes"]) for stream in tape.read(EXAMPLE) for row in stream.rows("copy"))
    assert Counter((int(row["start_ns"]), int(row["bytes"])) for row in rows_of(folder / "copy.csv")) == stored != {}
    assert Counter(query(database, "select start_ns, bytes from copy")) == stored
    packed = commands.export(EXAMPLE, "copy.csv.gz", "--table", "copy")
    assert gzip.decompress(packed.read_bytes()) == (folder / "copy.csv").read_bytes()


@pytest.mark.parametrize("name", ["two-ranks", "torch/mi250.json.gz"])
def test_an_imported_trace_comes_back_the_same(commands, name):
    before = commands.report(shared(name))
    after = commands.report(commands.export(shared(name), "ranks/", "--format", "chrome"))
    assert (after["totals"], after["time"]["busy_ns"]) == (before["totals"], before["time"]["busy_ns"])
    assert [process.get("rank") for process in after["processes"]] == [p.get("rank") for p in before["processes"]]


def test_work_without_calls_keeps_its_launches(commands):
    logs = commands.export(EXAMPLE, "logs-of-gpufl/", "--format", "gpufl")
    assert commands.report(commands.export(logs, "t.json"))["totals"] == commands.report(logs)["totals"]


def test_a_scope_of_an_nvtx_domain_comes_back_from_gpufls_records_as_one(commands, record, play):
    run = record(*play("init push step domain CCCL push sort launch empty pop domain default pop sync"))
    before, after = commands.report(run.path), commands.report(commands.export(run.path, "t.ndjson"))
    assert [row.get("domain") for row in before["scopes"]] == [None, "CCCL"]
    assert [(row["name"], row["calls"], row["kernels"]) for row in after["scopes"]] == [("step", 1, 1), ("sort", 1, 1)]


def test_whole_graphs_come_back(commands, record, play):
    script = "stream 1 capture 0 { launch empty launch other } push step replay 0 pop sync"
    run = record(*play(script), options=["--graphs", "launches"])
    assert run.count("graph") == 1
    assert commands.report(commands.export(run.path, "t.json"))["totals"] == run.report()["totals"]


def test_stacks_have_scopes_then_frames_then_work(commands, record, play):
    run = record(*play("push step push forward repeat 3 { launch empty } pop pop sync"), options=["--stacks"])
    ((stack, weight),) = weights(commands.export(run.path, "t.folded")).items()
    frames = stack.split(";")
    assert (frames[:2], frames[-1], weight) == (["step", "forward"], "empty", 3000)
    assert frames.index("main") < frames.index("play_block")
    stacks = weights(commands.export(shared("torch/mi250.json.gz"), "torch.folded"))
    assert any(stack.startswith("ProfilerStep") and ";aten::linear;aten::addmm;" in stack for stack in stacks)


def test_ranges_are_cut_to_the_period(commands, tmp_path):
    events = [("user_annotation", "around", 1000, 900), ("kernel", "before", 1050, 100), ("kernel", "in", 1190, 100)]
    keys = ("cat", "name", "ts", "dur")
    trace = [dict(zip(keys, event, strict=True), ph="X", pid=1, tid=1) for event in events]
    (tmp_path / "in.json").write_text(json.dumps(trace))
    made = commands.export("in.json", "t.pftrace", "--from", "100us", "--to", "200us")
    assert slices(made, "user_annotation") == [("around", 100_000)]
    assert slices(made, "kernel") == [("in", 100_000)]


def test_names_stay_text(commands, hostile):
    made = {Path(output).suffix: commands.export(hostile, output) for output in OUTPUTS}
    names = sorted(NAMES.values())
    assert sorted(name for name, _ in slices(made[".pftrace"], "kernel")) == names
    events = [event for event in json.loads(made[".json"].read_text())["traceEvents"] if event.get("cat") == "kernel"]
    assert sorted(event["name"] for event in events) == names
    assert len({event["tid"] for event in events}) == 2, "each overlaps the next"
    assert sorted(name for (name,) in query(made[".sqlite"], "select name from kernel")) == names
    defused = sorted(f"'{name}" if name.lstrip()[0] in "=@" else name for name in names)
    assert sorted(row["name"] for row in rows_of(made[".csv"])) == defused
    stacks = weights(made[".folded"])
    assert list(stacks.values()) == [5000] * len(names)
    assert r"\x23a\x3bb\x0ac\x207" in stacks and all(stack.isprintable() and ";" not in stack for stack in stacks)
    records = [json.loads(line) for line in made[".ndjson"].read_text().split("\n")[:-1]]
    assert sorted({name for record in records for name in record.get("kernel_dict", {}).values()}) == names


@pytest.mark.parametrize("format", ["csv", "folded", "chrome", "gpufl", "perfetto"])
def test_a_terminal_gets_no_escapes(record, hostile, format):
    ours, theirs = pty.openpty()
    run = record.spawn(record.program, "export", hostile, "--format", format, "-o", "-", stdout=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):
        while True:
            shown += os.read(ours, 65536)
    os.close(ours)
    if format == "perfetto":
        assert (run.finish().returncode, shown) == (2, b"") and "terminal" in run.stderr
    else:
        assert run.finish().returncode == 0
        assert b"[31mred" in shown and b"\x1b" not in shown and b"\x07" not in shown


def test_losses_show(commands, record, play):
    run = record(*play("repeat 100 { launch empty } sync"), env={"STANDIN_DROP_EVERY": 10})
    warning, made = "the recording lost 10 records: cupti_dropped", {}
    for output in OUTPUTS:
        made[Path(output).suffix] = commands.export(run.path, output)
        assert commands.done.stderr == f"warptape: {warning}\n"
    assert slices(made[".pftrace"], "warning") == [(warning, None)]
    assert json.loads(made[".json"].read_text())["warptape"] == {"complete": True, "lost": 10, "warnings": [warning]}
    assert commands.report(made[".json"])["totals"] == run.report()["totals"]
    assert query(made[".sqlite"], "select message from warning") == [(warning,)]
    assert query(made[".sqlite"], "select reason, count from loss") == [("cupti_dropped", 10)]
    assert list(commands.export(run.path, "g/", "--format", "gpufl").glob("*/.gpufl-transport-loss.*.json"))


def test_a_pause_shows(commands, paused):
    for output in OUTPUTS:
        commands.export(paused.path, output)
        assert re.fullmatch(f"warptape: {PAUSED}\n", commands.done.stderr)


def test_a_pause_shows_in_parquet(warptape, paused, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    (warning,) = warptape.open(paused.path).export(tmp_path / "t.parquet")
    assert re.fullmatch(PAUSED, warning)
    assert json.loads(parquet.read_schema(tmp_path / "t.parquet").metadata[b"warptape"])["warnings"] == [warning]


def test_the_end_of_a_stall_is_named(commands, record, play):
    run = record.start(*play("launch empty spin 3000 sync wait"), mode="watch", options=["--stall", "500ms"])
    until(lambda: incidents(run, "stall_ended"), "the end of the stall")
    run.finish()
    assert {"stall", "stall_ended"} <= set(dict(slices(commands.export(run.path, "t.pftrace"), "incident")))


@pytest.mark.parametrize("output", ["t.json", "t.ndjson"])
def test_a_missing_end_shows(commands, hostile, output):
    assert commands.report(commands.export(hostile, f"whole-{output}"))["complete"]
    hostile.write_bytes(hostile.read_bytes()[:-20])
    made = commands.export(hostile, output)
    assert commands.done.stderr.count("is cut off at") == 1 and "has no end" in commands.done.stderr
    assert not commands.report(made)["complete"]


def test_a_watched_job_says_what_is_not_timed(commands):
    made = commands.export(WATCHED, "t.pftrace")
    assert "only in its trace windows" in commands.done.stderr and "aged" in commands.done.stderr
    assert slices(made, "untraced") and slices(made, "watched_call")
    assert len(slices(made, "kernel")) == commands.report(WATCHED)["totals"]["kernels"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "needs an output"),
        ("-o t.txt", 2, "add --format with one of perfetto, chrome"),
        ("-o t --format xml", 2, "there is no format 'xml'"),
        ("-o t.parquet", 2, "from Python"),
        ("-o t.json --table copy", 2, "--table is for csv"),
        ("-o t.csv --table kernels", 1, "kernels"),
        ("-o d/ --format csv --table kernels", 1, "kernels"),
        ("-o d/ --format folded", 2, "is one file"),
        ("-o - --format sqlite", 2, "cannot be piped"),
        ("-o t.json --from 2s --to 1s", 2, "before --to"),
        ("-o no/t.json", 1, "No such file"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(record, arguments, status, message):
    done = record.warptape("export", EXAMPLE, *arguments.split())
    assert (done.returncode, done.stdout, strays(record.folder)) == (status, "", [])
    assert message in done.stderr


def test_a_folder_of_traces_is_not_changed_by_its_own_export(commands, hostile, tmp_path):
    (tmp_path / "ranks").mkdir()
    trace = Path(shutil.copy(hostile, tmp_path / "ranks/0.json"))
    assert commands.run("import", "ranks", "-o", "run").returncode == 0
    segment = next(tmp_path.glob("run/*/*.wts"))
    before = trace.read_bytes(), segment.read_bytes()
    for source, output, message in [
        ("ranks", trace, "is what is being exported"),
        ("run", segment, "a part of a tape"),
        ("ranks", "ranks/all.json", "one more trace"),
    ]:
        done = commands.run("export", source, "--format", "chrome", "--force", "-o", output)
        assert done.returncode == 2 and message in done.stderr
    assert (trace.read_bytes(), segment.read_bytes()) == before
    for source, output in ("ranks", "ranks/all.csv"), ("run", "run/all.json"), ("run", "run/all.json"):
        assert commands.run("export", source, "--force", "-o", output).returncode == 0


def test_nothing_is_replaced_unasked(commands, hostile, tmp_path):
    (tmp_path / "d").mkdir()
    old, trace = tmp_path / "d/t.csv", hostile.read_bytes()
    old.write_text("precious")
    for flags, message in [
        (["-o", old], "--force"),
        (["-o", "d", "--format", "csv", "--force"], "not empty"),
        (["-o", old, "--force", "--table", "nothing"], "nothing"),
        (["-o", hostile, "--force"], "is what is being exported"),
    ]:
        done = commands.run("export", hostile, *flags)
        assert done.returncode and message in done.stderr
    assert (old.read_text(), hostile.read_bytes()) == ("precious", trace)
    assert len(rows_of(commands.export(hostile, old, "--force"))) == len(NAMES)
    assert strays(tmp_path / "d") == ["t.csv"]


@pytest.mark.parametrize("output", ["t.json", "t.pftrace.gz", "t.sqlite", "d/ --format gpufl"])
def test_a_failed_write_leaves_nothing(record, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    run = record.spawn(record.program, "export", EXAMPLE, "-o", *output.split(), preexec_fn=limit).finish()
    assert (run.returncode, strays(record.folder)) == (1, [])
    assert run.stderr.startswith(f"warptape: cannot write {output.split()[0]}: ")


def test_sqlite_is_missed_or_taken_from_the_installation(record, hostile, without_sanitizers, tmp_path):
    (tmp_path / "libsqlite3.so.0").write_text("no library")
    hidden = {"LD_LIBRARY_PATH": tmp_path}
    done = record.warptape("export", hostile, "-o", "t.db", env=hidden)
    assert done.returncode == 1 and "install libsqlite3-0" in done.stderr
    assert strays(tmp_path) == ["hostile.json", "libsqlite3.so.0"]
    loaded = [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libsqlite3.so" in line]
    if not loaded:
        pytest.skip("this Python has SQLite built in")
    (tmp_path / "lib/warptape").mkdir(parents=True)
    (tmp_path / "lib/warptape/libsqlite3.so.0").symlink_to(loaded[0])
    (tmp_path / "bin").mkdir()
    program = shutil.copy(record.program, tmp_path / "bin")
    assert record.spawn(program, "export", hostile, "-o", "t.db", env=hidden).finish().returncode == 0
    assert query(tmp_path / "t.db", "select count(*) from kernel") == [(len(NAMES),)]


def test_a_full_disk_is_named(record):
    done = record.warptape("export", EXAMPLE, "--format", "csv", "-o", "/dev/full")
    assert done.returncode == 1 and "No space left on device; make room" in done.stderr


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_reader_that_leaves_or_a_signal_ends_it(record, interrupt):
    run = record.spawn(record.program, "export", EXAMPLE, "--format", "chrome", "-o", "-", stdout=subprocess.PIPE)
    with run.process.stdout as pipe:
        assert pipe.read(1) == b"{"
        if interrupt:
            run.process.send_signal(signal.SIGTERM)
            assert run.process.wait(PATIENCE_S) == -signal.SIGTERM
            return
    assert run.finish().returncode == 1 and "its reader left before the end" in run.stderr


def test_python_writes_what_the_command_does(warptape, commands, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with warptape.open(EXAMPLE, from_="1s", to=1.1) as opened:
        for output in OUTPUTS:
            assert opened.export(f"~/py-{output}") == []
            assert (tmp_path / f"py-{output}").read_bytes() == commands.export(EXAMPLE, output, *PERIOD).read_bytes()
        with pytest.raises(warptape.errors.StateError, match="exists"):
            opened.export(tmp_path / "t.csv", table="copy")
        opened.export(tmp_path / "t.csv", table="copy", force=True)
        assert len(rows_of(tmp_path / "t.csv")) == len(list(opened["copy"])) > 0
        with pytest.raises(warptape.errors.UsageError, match="no format"):
            opened.export(tmp_path / "t", "xml")
        with pytest.raises(TypeError, match="format must be a str"):
            opened.export(tmp_path / "t", 5)


def test_ctrl_c_ends_an_export_from_python(python, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    script = """
        import os, signal, sys, warptape
        opened = warptape.open(sys.argv[1])
        unread = os.open("pipe", os.O_RDWR)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            opened.export("pipe", "chrome")
        except KeyboardInterrupt:
            print("kernels", opened.report["totals"]["kernels"])
    """
    assert python(script, EXAMPLE).printed("kernels") == ["2800"]


def test_parquet(warptape, hostile, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    with warptape.open(EXAMPLE, from_="1s", to=1.1) as opened:
        assert opened.export(f"{tmp_path}/all/", "parquet") == []
        assert strays(tmp_path / "all") == sorted(f"{table}.parquet" for table in opened.tables)
        assert parquet.read_table(tmp_path / "all/kernel.parquet").to_pylist() == list(opened["kernel"]) != []
        for path, problem in ((tmp_path / "all", "not empty"), (tmp_path / "all/copy.parquet", "exists")):
            with pytest.raises(warptape.errors.StateError, match=problem):
                opened.export(path, "parquet")
        with pytest.raises(warptape.errors.NotFoundError):
            opened.export(f"{tmp_path}/none/", "parquet", table="kernels")
        with pytest.raises(warptape.errors.SystemCallError, match="cannot write"):
            opened.export(tmp_path / "no/t.parquet")
        for arguments in ("-", "parquet"), (tmp_path / "t.parquet.gz",):
            with pytest.raises(warptape.errors.UsageError, match="cannot be piped or compressed"):
                opened.export(*arguments)
    assert strays(tmp_path) == ["all", "hostile.json"]
    hostile.write_bytes(hostile.read_bytes()[:-2])
    assert "is cut off at" in warptape.open(hostile).export(tmp_path / "t.parquet")[-1]
    table = parquet.read_table(tmp_path / "t.parquet")
    assert sorted(table["name"].to_pylist()) == sorted(NAMES.values())
    assert json.loads(table.schema.metadata[b"warptape"])["complete"] is False
