"""`warptape.open`, against the independent reader, the commands and Arrow's consumers. reading/ tests the C API."""

import datetime
import importlib
import json
import re
import shutil
import subprocess
import typing
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checks import pick
from harness import kill, until

import tape

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples/pipeline-tape"
WORDS = {"direction": tape.DIRECTIONS, "category": tape.CATEGORIES, "style": tape.STYLES, "cause": tape.CAUSES}
WORDS |= dict.fromkeys(("memory", "from_memory", "to_memory"), tape.MEMORIES)
WORDS |= {"type": tape.NODE_TYPES}
WORDS |= {"failure": tape.FAILURES, "state": tape.STATES, "ending": (None, "exit", "vanished")}
STEP = "push step push forward launch empty pop replay 0 copy pinned_in 4096 memset 1 64 stream_sync pop"
JOB = (
    "name_thread main stream 1 scratch capture 0 { launch empty launch other } alloc device 1048576 "
    f"repeat 5 {{ {STEP} }} free bad_launch mark done counter loss -2.5"
)


@pytest.fixture
def library(pytestconfig):
    """Imports one of Arrow's consumers, which only a GPU's machine may lack."""
    return pytest.importorskip if pytestconfig.getoption("--gpu") else importlib.import_module


@pytest.fixture
def example(warptape):
    with warptape.open(EXAMPLE) as opened:
        yield opened


def as_table_has_it(row):
    """The columns of the independent reader's row that a table has too, in the table's terms."""
    row = dict(row)
    if shape := row.pop("shape", None):
        row |= shape | {"symbol": shape["name"]}
        del row["name"]
    if "scope" in row:
        row["scope"] = "/".join(row["scope"]) or None
    for column in ("graph", "graph_node", "cluster_x", "cluster_y", "cluster_z", "cuda_event", "parent"):
        if row.get(column) == 0:
            row[column] = None
    row |= {column: words[row[column]] for column, words in WORDS.items() if row.get(column) is not None}
    for column in ("domains", "origin", "stack", "native", "python", "throttle", "kind"):
        row.pop(column, None)
    return row


def assert_tables_agree(opened, path, kinds):
    streams = tape.read(path)
    for kind in tape._KINDS:
        if kind in ("string", "shape", "scope", "frame", "loss"):
            continue
        detail = kind in tape.SUMMARIZED_KINDS
        expected = [
            as_table_has_it(row) | {"pid": int(s.labels["pid"])} for s in streams for row in s.rows(kind, detail)
        ]
        rows = list(opened[kind])
        assert len(rows) == len(expected) and (rows or kind not in kinds.split()), kind
        for columns in {tuple(row) for row in expected}:
            wanted = Counter(pick([row for row in expected if tuple(row) == columns], *columns))
            assert not wanted - Counter(pick(rows, *columns)), kind


def assert_typed(value, hint, where="report"):
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint)
        assert hint.__required_keys__ <= set(value) <= set(hints), f"python/warptape/_report.py differs at {where}"
        for key in value:
            assert_typed(value[key], hints[key], f"{where}.{key}")
    elif arguments := typing.get_args(hint):
        for item in value.values() if typing.get_origin(hint) is dict else value:
            assert_typed(item, arguments[-1], where)
    else:
        assert isinstance(value, (int, float) if hint is float else hint), where


def test_the_example_reads_as_the_commands_and_the_format_page_say(warptape, example, record):
    assert example.report == json.loads(record.warptape("report", "--json", EXAMPLE).stdout)
    assert example.text(width=80, top=2) == record.warptape("report", "--top=2", EXAMPLE, env={"COLUMNS": 80}).stdout
    assert example.text(top=None) == record.warptape("report", "--all", EXAMPLE, env={"COLUMNS": 100}).stdout
    assert_typed(example.report, warptape.tape.Report)
    assert_tables_agree(example, EXAMPLE, "kernel copy memset call memory range gpu_sample host_sample device end")
    (shape,) = example.report["kernels"][1]["shapes"]
    row = next(row for row in example["kernel"] if row["name"] == example.report["kernels"][1]["name"])
    assert pick([row], "theoretical_occupancy", "limiter") == pick([shape], "theoretical_occupancy", "limiter")
    assert repr(example) == f"<warptape.tape.Tape {EXAMPLE}: 1 process, 1.23 s, complete>"


def test_a_recorded_job(warptape, record, play):
    run = record(*play(JOB), options=["--stacks"])
    opened = warptape.open(run.path)
    assert opened.report == run.report()
    assert_typed(opened.report, warptape.tape.Report)
    assert_tables_agree(opened, run.path, "kernel copy memset call memory range mark thread label tracing")
    stack = next(row["stack"] for row in opened["call"] if row["category"] == "launch")
    assert re.search(r"^run_launch \(.*/play\+0x[0-9a-f]+\)$", stack, re.MULTILINE), stack
    assert set(pick(opened["range"], "scope", "name", "depth")) == {("step", "step", 0), ("step/forward", "forward", 1)}


def test_a_watched_job_and_its_postmortem(warptape, record, play):
    run = record.watch(*play(JOB))
    opened = warptape.open(run.path)
    assert opened.report == run.report()
    assert_typed(opened.report, warptape.tape.Report)
    assert_tables_agree(opened, run.path, "operation counter range graph_kernel incident progress")
    assert pick(opened["counter"], "name", "value") == [("loss", -2.5)]
    assert opened.postmortem == warptape.open(run.path, run="last").postmortem == run.last()
    assert opened.postmortem_text() == record.warptape("last", run.path, env={"COLUMNS": 100}).stdout
    named = warptape.open(run.path, name="other")["operation"]
    assert pick(named, "category", "captured") == [("launch", True)] + [("graph_launch", False)] * 5


def test_origins_steps_and_counters(warptape, record, play):
    operator = "from operator aten::mm - 0 { launch empty }"
    step = f"from line main train.py 7 {{ from module net.0 Linear 0 {{ {operator} }} }} launch other sync"
    job = f"repeat 4 {{ {step} set loss 0.5 set torch.reserved_bytes:0 4096 step AdamW }}"
    run = record(*play(job, "play_api"))
    opened = warptape.open(run.path)
    assert opened.report["steps"] and opened.report["counters"] and opened.report["framework_memory"]
    assert_typed(opened.report, warptape.tape.Report)
    columns = ("name", "operator", "module", "module_class", "source_file", "source_line", "source_function")
    attributed = ("empty", "aten::mm", "net.0", "Linear", "train.py", 7, "main")
    assert Counter(pick(opened["kernel"], *columns)) == {attributed: 4, ("other", *[None] * 6): 4}
    assert pick(warptape.open(run.path, line="train.py:7")["kernel"], *columns) == [attributed] * 4
    assert "train.py:7" in opened._repr_html_()


def test_a_dead_jobs_ring_is_recovered(warptape, record, play, monkeypatch):
    run = record.start(*play("launch empty print ready wait mark last pid wait"), mode="watch")
    run.expect("ready")
    run.await_stream()
    writer = record.stop_writer()
    run.proceed()
    for pid in (int(run.expect("pid")), run.process.pid, writer):
        kill(pid)
    assert not run.rows("mark")
    monkeypatch.setenv("WARPTAPE_RING_DIR", str(record.rings))
    opened = warptape.open(run.path)
    assert pick(opened["mark"], "name") == ["last"]
    assert "incomplete" in repr(opened) and "was killed" in opened._repr_html_()


@pytest.mark.parametrize(
    "filters, flags",
    [
        ({"scope": "step/measure"}, "--scope=step/measure"),
        ({"name": "reduce", "device": 0}, "--name=reduce --device=0"),
        ({"from_": 0.7, "to": datetime.timedelta(milliseconds=800)}, "--from=700ms --to=800ms"),
        ({"to": "0.75s", "process": 5529, "run": "last"}, "--to=750ms --process=5529 --run=last"),
    ],
)
def test_filters_hold_for_the_report_and_the_tables_alike(warptape, record, filters, flags):
    opened = warptape.open(EXAMPLE, **filters)
    report = opened.report
    assert report == json.loads(record.warptape("report", "--json", *flags.split(), EXAMPLE).stdout)
    assert Counter(pick(opened["kernel"], "name")) == dict(pick(report["kernels"], "name", "calls"))
    assert sum(pick(opened["busy"], "duration_ns")) == report["time"]["busy_ns"]
    if "memory_level" in opened.tables:
        assert max(pick(opened["memory_level"], "bytes")) == report["memory"][0]["peak_bytes"]
    for name in set(warptape.open(EXAMPLE).tables) - set(opened.tables):
        with pytest.raises(warptape.errors.UsageError, match=f"cannot apply to the table '{name}'"):
            opened[name]
    assert ("copy" in opened.tables) == ("name" not in filters)
    assert pick(opened["device"], "name") == ["NVIDIA H200"]


def test_absolute_bounds_are_the_same_slice(warptape, example):
    origin_ns = example.report["start_ns"]
    opened = warptape.open(EXAMPLE, start_ns=origin_ns + 700_000_000, end_ns=origin_ns + 800_000_000)
    assert opened.report == warptape.open(EXAMPLE, from_=0.7, to=0.8).report


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda open: open(3), TypeError, "path must be"),
        (lambda open: open(EXAMPLE / "none"), FileNotFoundError, "^cannot read .*none: "),
        (lambda open: open(ROOT / "docs"), ValueError, "holds no recording"),
        (lambda open: open(EXAMPLE, rank="0"), TypeError, "rank must be an int"),
        (lambda open: open(EXAMPLE, rank=-1), ValueError, "rank must be"),
        (lambda open: open(EXAMPLE, to="soon"), ValueError, "to needs a duration"),
        (lambda open: open(EXAMPLE, from_=float("nan")), ValueError, "from_ must be"),
        (lambda open: open(EXAMPLE, from_=2, to=1), ValueError, "`from` must come before"),
        (lambda open: open(EXAMPLE, scope="a\0b"), ValueError, "scope must not"),
        (lambda open: open(EXAMPLE, scope="nowhere"), LookupError, "'load plate'"),
        (lambda open: open(EXAMPLE)["kernels"], LookupError, "no table 'kernels'"),
        (lambda open: open(EXAMPLE).table("kernel", "name"), TypeError, "columns must be"),
        (lambda open: open(EXAMPLE).table("kernel", ["name", "name"]), ValueError, "twice"),
        (lambda open: open(EXAMPLE).text(width=0), ValueError, "width must be"),
    ],
)
def test_a_mistake_is_named(warptape, call, error, message):
    with pytest.raises(error, match=message):
        call(warptape.open)


def test_a_path_may_begin_at_home_as_that_of_record_may(warptape, monkeypatch):
    monkeypatch.setenv("HOME", str(EXAMPLE.parent))
    assert warptape.open(f"~/{EXAMPLE.name}").path == EXAMPLE
    with pytest.raises(TypeError, match="not Recording; use its `tape`"):
        warptape.open(warptape.record())


def test_a_table_outlives_its_tape_and_its_directory_on_any_thread(warptape, monkeypatch, tmp_path):
    monkeypatch.chdir(EXAMPLE.parent)
    with warptape.open(EXAMPLE.name) as opened:
        table = opened.table("kernel", ["duration_ns"])
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: len(list(table)), range(6))) == {2800}
    with pytest.raises(warptape.errors.StateError, match="closed"):
        opened["kernel"]


def test_a_gpufl_log_is_converted_for_as_long_as_it_is_used(warptape, monkeypatch, tmp_path):
    columns = ["dt_ns", "kernel_id", "stream_id", "duration_ns", "corr_id"]
    lines = [
        {"type": "dictionary_update", "kernel_dict": {"1": "blur"}},
        {"type": "kernel_event_batch", "base_time_ns": 10**18, "columns": columns, "rows": [[0, 1, 7, 410, 12]]},
    ]
    log, temporary = tmp_path / "app.device.log", tmp_path / "temporary"
    log.write_text("".join(json.dumps({"version": 1, "session_id": "S"} | line) + "\n" for line in lines))
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with warptape.open(log) as opened:
        table = opened["kernel"]
    assert pick(table, "name", "duration_ns", "registers") == [("blur", 410, None)]
    del table
    assert not list(temporary.iterdir())


def test_damage_is_announced(warptape, tmp_path):
    segment = max(shutil.copytree(EXAMPLE, tmp_path / "copy").glob("*/*.wts"), key=lambda path: path.stat().st_size)
    chunk = next(chunk for chunk in tape.Segment(segment).chunks if chunk.kind == "kernel")
    segment.write_bytes(segment.read_bytes().replace(chunk.payload, bytes(len(chunk.payload))))
    opened = warptape.open(tmp_path / "copy")
    with pytest.warns(warptape.tape.LossWarning, match=f"{chunk.rows:,} records lost.*is corrupted") as caught:
        table = opened["kernel"]
    assert caught[0].filename == __file__
    assert len(list(table)) == 2800 - chunk.rows
    assert pick(opened["loss"], "reason", "count") == [("damaged", chunk.rows)]
    assert "damaged" in repr(opened) and f"{chunk.rows:,} records lost" in opened._repr_html_()


@pytest.mark.parametrize("read", [list, lambda table: table.to_arrow(), lambda table: table.to_polars()])
def test_rows_that_go_after_the_table_was_opened_are_announced(warptape, tmp_path, library, read):
    library("pyarrow"), library("polars")
    opened = warptape.open(shutil.copytree(EXAMPLE, tmp_path / "copy"))
    table = opened["kernel"]
    for segment in tmp_path.glob("copy/*/*.wts"):
        segment.write_bytes(b"")
    with pytest.warns(warptape.tape.LossWarning, match="2,800 records lost") as caught:
        assert len(read(table)) == 0
    assert caught[0].filename == __file__


@pytest.mark.parametrize("categorical", [False, True])
def test_pyarrow_takes_every_table(example, library, categorical):
    pyarrow = library("pyarrow")
    for name in example.tables:
        table = example.table(name, categorical=categorical)
        read = pyarrow.table(table)
        read.validate(full=True)
        assert read.schema == pyarrow.schema(table) and read.schema.names == table.columns
        assert read.to_pylist() == list(table)


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("consumer", ["pandas", "polars", "duckdb"])
def test_consumers_sum_as_the_report_does(example, library, consumer, categorical):
    module, kernels = library(consumer), example.table("kernel", categorical=categorical)
    if consumer == "pandas":
        frame = kernels.to_pandas()
        assert frame["graph"].dtype == "Int64" and frame["start_ns"].dtype == "int64"
        sums = frame.groupby("name", observed=True)["duration_ns"].sum().items()
        assert example["xid"].to_pandas().columns.tolist() == example["xid"].columns
    elif consumer == "polars":
        sums = kernels.to_polars().group_by("name").agg(module.col("duration_ns").sum()).rows()
        assert example["xid"].to_polars().columns == example["xid"].columns
    else:
        processes = example["process"]  # noqa: F841
        query = "select name, sum(duration_ns) from kernels join processes using (process_index) group by name"
        sums = module.sql(query).fetchall()
    assert dict(sums) == dict(pick(example.report["kernels"], "name", "total_ns"))


def test_reading_needs_no_other_package(warptape, python, each_python):
    script = """
        import sys, warptape
        sys.modules.update(dict.fromkeys(("matplotlib", "pandas", "polars", "pyarrow", "numpy")))
        tape = warptape.open(sys.argv[1])
        print("rows", len(list(tape["kernel"])), "diffuse" in tape._repr_html_() and "diffuse" in tape.text())
        for call in (tape.plot_memory, tape["kernel"].to_pandas):
            try:
                call()
            except ImportError as error:
                print("needs", error)
    """
    run = python(script, EXAMPLE, interpreter=each_python)
    assert run.printed("rows") == ["2800 True"]
    assert run.printed("needs") == [
        "plot_memory() needs matplotlib: pip install 'warptape[plot]'",
        "to_pandas() needs pandas: pip install 'warptape[pandas]'",
    ]


def test_html_and_plots_take_any_name(warptape, record, play, library):
    pyplot = library("matplotlib.pyplot")
    name = "<script>$\\x{$\x1b"
    run = record(*play(f"push '{name}' launch empty sync sleep 20 pop"))
    opened = warptape.open(run.path)
    for page in (opened._repr_html_(), opened["range"]._repr_html_()):
        assert "&lt;script&gt;" in page and "<script" not in page and "\x1b" not in page
    figure = opened.plot_timeline()
    figure.canvas.draw()
    assert any("<script>" in text.get_text() for text in figure.axes[0].texts)
    pyplot.close(figure)


def shown_rows(opened):
    """The cells of each row that a notebook shows."""
    rows = re.findall(r"<tr>(.*?)</tr>", opened._repr_html_())
    return [[cell.strip() for cell in re.findall(r"<t[dh][^>]*>([^<]*)", row)] for row in rows]


def test_a_notebook_names_lines_and_what_was_left_out(warptape, record, play):
    lines = "from line train_step - 0 { launch empty } from line main train.py 7 { launch other }"
    job = f"init begin out {{ untraced }} trace 0 0 {lines} from line main train.py 9 {{ sync }} untrace sleep 2 stop"
    opened = warptape.open(record.spawn(*play(job, "play_api"), path=record.folder / "out").finish().path)
    rows = shown_rows(opened)
    assert {row[-1] for row in rows[rows.index(["share", "GPU", "kernels", "line"]) + 1 :]} == {
        "train_step",
        "train.py:7 in main",
    }
    assert len(re.findall("Not traced for [^<]*outside the program&#x27;s trace windows", opened._repr_html_())) == 1


def test_a_notebook_has_no_gpu_figures_for_a_scope_outside_the_windows(warptape, record, play):
    job = "push early launch empty sync pop trace 0 0 push late launch empty sync pop untrace"
    opened = warptape.open(record.watch(*play(job, "play_api")).path)
    rows = {row[-1]: row[:3] for row in shown_rows(opened)}
    assert rows["early"] == ["-"] * 3 and rows["late"][::2] == ["100.0%", "1"]
    assert "Kernels in windows" in opened._repr_html_()


def legend_of(figure):
    legends = figure.legends + [axes.get_legend() for axes in figure.axes]
    return [text.get_text() for legend in legends if legend for text in legend.get_texts()]


def test_plots_of_the_example(warptape, example, library):
    pyplot = library("matplotlib.pyplot")
    timeline = warptape.open(EXAMPLE, from_="700ms", to="720ms").plot_timeline()
    assert legend_of(timeline)[:2] == ["diffuse", "histogram"]
    assert Counter(text.get_text() for text in timeline.axes[0].texts) == {"step": 5, "measure": 5}
    assert "taken from the driver (peak 256 MiB)" in legend_of(example.plot_memory())
    # The area under the busy share is the busy time, in percent of milliseconds.
    x, y = example.plot_utilization().axes[0].collections[0].get_paths()[0].vertices.T
    area = abs((x[:-1] * y[1:] - x[1:] * y[:-1]).sum()) / 2
    assert area * 1e4 == pytest.approx(example.report["time"]["busy_ns"], rel=1e-6)
    assert "busy with the matching work" in legend_of(warptape.open(EXAMPLE, scope="measure").plot_utilization())
    assert "filters" in warptape.open(EXAMPLE, name="diffuse").plot_memory()._suptitle.get_text()
    pyplot.close("all")


@pytest.mark.parametrize("backend", ["inline", "agg"])
def test_a_plot_stays_open_until_a_notebook_has_shown_it(example, library, monkeypatch, backend):
    pyplot = library("matplotlib.pyplot")
    monkeypatch.setattr("matplotlib.get_backend", lambda: backend)
    figure = example.plot_memory()
    assert pyplot.fignum_exists(figure.number)
    assert figure._repr_mimebundle_(include=None, exclude=None) is None
    assert pyplot.fignum_exists(figure.number) == (backend == "agg")
    pyplot.close(figure)


def test_the_memory_plot_keeps_the_peaks_of_pytorchs_counters(warptape, record, play, library):
    pyplot = library("matplotlib.pyplot")
    allocated = " ".join(f"counter torch.allocated_bytes:0 {mib << 20}" for mib in (4, 48, 8))
    allocated += " counter torch.allocated_bytes:0 1.0e999"
    run = record.start(*play(f"launch empty counter torch.reserved_bytes:0 {64 << 20} {allocated} wait"), mode="watch")
    until(lambda: run.rows("gpu_sample"), "a sample of the GPU")
    opened = warptape.open(run.finish().path)
    axes = opened.plot_memory().axes[0]
    peaks = {line.get_label(): max(line.get_ydata(), default=0) for line in axes.lines}
    assert peaks["PyTorch allocated"] / peaks["PyTorch reserved"] == 48 / 64
    assert "not traced" in legend_of(opened.plot_utilization())
    pyplot.close("all")


def test_plots_tell_one_processs_recordings_apart(warptape, record, play, library):
    pyplot = library("matplotlib.pyplot")
    job = "init repeat 2 { begin out { } launch empty sync stop sleep 50 }"
    opened = warptape.open(record.spawn(*play(job, "play_api"), path=record.folder / "out").finish().path)
    first, second = opened.report["runs"]
    axes = opened.plot_timeline().axes[0]
    streams = [label.get_text() for label in axes.get_yticklabels() if "GPU" in label.get_text()]
    assert [stream.split(", ")[1] for stream in streams] == [f"run {first['id']}", f"run {second['id']}"]
    (hatching,) = (drawn for drawn in axes.collections if drawn.get_label() == "not traced")
    (gap,) = (path.get_extents() for path in hatching.get_paths())
    assert gap.x1 / gap.x0 == pytest.approx(
        (second["start_ns"] - first["start_ns"]) / (first["end_ns"] - first["start_ns"])
    )
    pyplot.close("all")


def test_the_cpu_is_plotted_over_many_of_its_ticks(warptape, record, play, library):
    pyplot = library("matplotlib.pyplot")
    run = record.start(*play("launch empty wait"), options=["--telemetry=10ms"])
    until(lambda: run.count("host_sample") > 25, "samples of the host")
    opened = warptape.open(run.finish().path)
    (line,) = opened.plot_utilization().axes[-1].lines
    assert 1 < len(line.get_xdata()) <= (opened.report["end_ns"] - opened.report["start_ns"]) / 90e6 + 1
    pyplot.close("all")


def test_the_c_example(build, record):
    done = record.spawn(build / "examples/read_tape", EXAMPLE, "scope=measure").finish()
    assert done.returncode == 0, done.stderr
    assert (
        done.stdout.startswith("Slowest of 300 kernels: histogram in step/measure") and "Launch shapes" in done.stdout
    )


def test_the_library_exports_its_api_alone(build, without_sanitizers):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", build / "libwarptape-read.so"], text=True)
    names = {line.split()[-1] for line in symbols.splitlines() if "wt_gpufl_" not in line}
    headers = "".join((ROOT / "include/warptape" / name).read_text() for name in ("read.h", "inspect.h", "common.h"))
    assert names == set(re.findall(r"^WT_API [^(]*\b(wt_\w+)\(", headers, re.MULTILINE))
