"""The analyzer, the text report and the plots, on a log that gpufl itself wrote and on small ones made here."""

import gzip
import json
import os
import re
import shutil
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

KERNELS, KERNEL_TIME_NS = 77_593, 1_823_692_676
START_NS = 1_780_000_000_000_000_001
TITLES = [
    *("GPU Flight Session Report", "Session Summary", "Capture Capabilities", "Kernel Execution Summary"),
    *("Top 3 Kernels by Total GPU Time", "Kernel Details (Top 3)", "Memory Transfer Summary", "System Metrics"),
    *("Scope Summary", "Range Profiler Counters", "PM Sampling Summary", "Profile / SASS Analysis"),
]


@pytest.fixture(scope="module")
def gpufl(warptape):
    import matplotlib
    from matplotlib import pyplot
    from warptape import gpufl

    matplotlib.use("agg")
    yield gpufl
    pyplot.close("all")


@pytest.fixture(scope="module")
def real_logs():
    if not (folder := os.environ.get("WARPTAPE_TEST_DATA")):
        pytest.skip("WARPTAPE_TEST_DATA is not set")
    return Path(folder, "traces/gpufl-gpt")


@pytest.fixture(scope="module")
def real(gpufl, real_logs):
    return gpufl.analyzer.GpuFlightSession(real_logs)


def records(path, kind, step=1):
    mark = f'"type":"{kind}"'.encode()
    with gzip.open(path) as file:
        return [json.loads(line) for line in islice((line for line in file if mark in line[:50]), 0, None, step)]


def test_the_real_log_s_kernels_are_all_there_with_gpufl_s_details(real, real_logs):
    kernels = real.kernels
    assert (len(kernels), kernels.duration_ns.sum()) == (KERNELS, KERNEL_TIME_NS)
    assert (real.app_name, real.session_start_ns) == ("python", 1798167320940477723)
    assert real.session_end_ns == 1798167339701054844 and real.static_devices[0]["name"] == "NVIDIA H200"
    # A copy of its name in each row would take a hundred megabytes.
    assert len(set(map(id, kernels.user_scope))) < 1000
    assert len(real.memset) == 13_021 and real.scopes.empty and real.perf.empty

    (last_file,) = real_logs.glob("*/device.3.log.gz")
    details = records(last_file, "kernel_detail", step=50)
    ours = kernels.set_index("corr_id").loc[[row["corr_id"] for row in details]]
    for column in ("grid", "block", "limiting_resource"):
        assert ours[column].tolist() == [row[column] for row in details], column
    for column in ("occupancy", "reg_occupancy", "warp_occupancy"):
        assert ours[column].tolist() == pytest.approx([row[column] for row in details]), column


def test_the_real_log_s_summaries(gpufl, real, real_logs, capsys):
    real.print_summary()
    real.inspect_hotspots(top_n=1, max_stack_depth=0)
    real.inspect_scopes()
    printed = capsys.readouterr().out
    totals = real.kernels.groupby("name").duration_ns.agg(["sum", "count"]).nlargest(1, "sum")
    top = rf"1\. .*\n +Calls: +{totals['count'].iloc[0]}\n"
    for line in (f"Kernels: +{KERNELS}", "Kernel Time: +1.82 s", "Duration: +18.76 s", "Graph Launches: +405", top):
        assert re.search(line, printed), printed

    text = gpufl.report.TextReport(real, top_n=3).generate()
    assert re.findall(r"^={79}\n  (.*)\n={79}$", text, re.MULTILINE) == TITLES
    (system,) = real_logs.glob("*/system.1.log.gz")
    samples = [row for batch in records(system, "device_metric_batch") for row in batch["rows"]]
    vram = f"VRAM Usage: +avg \\d+ MiB, peak {max(row[6] for row in samples)} MiB"
    for line in (f"Total Kernels: +{KERNELS}", "Total GPU Time: +1.82 s", "Compute: +9.0", "L2 Cache: +60.0 MB", vram):
        assert re.search(line, text), text
    assert real.device_metrics.gpu_util.tolist() == [row[2] for row in samples]
    hosts = [row for batch in records(system, "host_metric_batch") for row in batch["rows"]]
    assert real.host_metrics.ram_used_mib.tolist()[-len(hosts) :] == [row[2] for row in hosts]
    assert real.host_metrics.cpu_pct.tolist()[-50:] == pytest.approx([row[1] / 100 for row in hosts[-50:]], abs=0.011)


def batch(kind, columns, *rows):
    return {"version": 1, "type": f"{kind}_batch", "batch_id": 1, "columns": columns.split(), "rows": rows}


def session_lines(number, app, kernel):
    """One second, in which two kernels of 0.4 s overlap by half, so that with a copy the GPU is busy for 0.7 s."""
    start_ns, ms = START_NS + number * 60 * 10**9, 10**6
    device = {"id": 0, "name": "GPU", "uuid": "GPU-1", "compute_major": 9, "compute_minor": 0}
    everywhere = [
        {"version": 1, "type": "job_start", "pid": 5, "app": app, "ts_ns": start_ns, "gpu_static_devices": [device]},
        {"version": 1, "type": "dictionary_update", "kernel_dict": {"1": kernel}, "scope_name_dict": {"1": "$a$_$"}},
    ]
    kernels = ([at * ms, 1, at, 400 * ms, at, 0, 16, 0] for at in (100, 300))
    channels = {
        "device": [
            batch(
                "kernel_event",
                "dt_ns kernel_id stream_id duration_ns corr_id dyn_shared num_regs has_details",
                *kernels,
            ),
            batch("memcpy_event", "dt_ns stream_id duration_ns bytes copy_kind corr_id", [0, 7, 100 * ms, 2**30, 1, 1]),
        ],
        "scope": [
            batch(
                "scope_event",
                "dt_ns scope_instance_id name_id event_type depth",
                [0, 1, 1, 0, 0],
                [800 * ms, 1, 1, 1, 0],
            )
        ],
        "system": [
            batch(
                "device_metric",
                "dt_ns device_id gpu_util mem_util temp_c power_mw used_mib total_mib clock_sm",
                *([i * 100 * ms, 0, 10 * i + number, 5, 50, 100_000, 100 + i, 1000, 1500] for i in range(10)),
            ),
            batch(
                "host_metric",
                "dt_ns cpu_pct_x100 ram_used_mib ram_total_mib",
                *([i * 100 * ms, 1250, 8000, 64000 + number] for i in range(10)),
            ),
        ],
    }
    end = {"type": "shutdown", "pid": 5, "app": app, "ts_ns": start_ns + 1000 * ms}

    def line(record):
        facts = {"session_id": f"{number + 1:08}-0000-4000-8000-000000000000"}
        facts |= {"base_time_ns": start_ns} if "rows" in record else {}
        return json.dumps(record | facts, separators=(",", ":")) + "\n"

    return {name: [line(record) for record in (*everywhere, *own, end)] for name, own in channels.items()}


@pytest.fixture
def old_logs(tmp_path):
    """Two runs with the same ids, as 0.1.x appends them. The second one's names are in a file that was rotated."""
    first, second = session_lines(0, "before", "old"), session_lines(1, "after", "new\x1b[2J")
    for name in first:
        with gzip.open(tmp_path / f"gfl_block.{name}.1.log.gz", "wt") as file:
            file.writelines(first[name] + second[name][:2])
        (tmp_path / f"gfl_block.{name}.log").write_text("".join(["{torn\n", *second[name][2:]]))
    return tmp_path


@pytest.mark.filterwarnings("ignore:.*3 unreadable lines were skipped")
def test_rotated_files_are_read_runs_stay_apart_and_overlap_counts_once(gpufl, old_logs, capsys):
    session = gpufl.analyzer.GpuFlightSession(old_logs)
    assert session.kernels.name.tolist() == ["new\x1b[2J"] * 2 and not session.kernels.has_details.any()
    assert session.kernels.start_ns.tolist() == [START_NS + ms * 10**6 for ms in (60_100, 60_300)]
    assert session.memcpy[["duration_ms", "throughput_gbps"]].values.tolist() == [[100, 2**30 / 10**8]]
    first = gpufl.analyzer.GpuFlightSession(old_logs, "00000001-0000-4000-8000-000000000000")
    assert [set(each.host_metrics.ram_total_mib) for each in (first, session)] == [{64000}, {64001}]
    session.print_summary()
    session.inspect_hotspots()
    path = old_logs / "reports/latest.txt"
    text = gpufl.report.generate_report(old_logs, output_path=path)
    assert path.read_text() == text
    for shown in (text, capsys.readouterr().out):
        assert re.search("GPU Busy: +70.0%", shown) and "800.00 ms" in shown, shown
        assert "\x1b" not in shown and r"new\x1b[2J" in shown and "Occupancy" not in shown
    for line in ("1 +1024.0 MB +10.74 GB/s +HtoD", "Utilization: +avg 46%, peak 91%", "GPU Energy: +90.0 J"):
        assert re.search(line, text), text
    earlier = gpufl.report.generate_report(old_logs, session_id=first.session_id)
    assert re.search("Application: +before", earlier) and re.search(r"2 +800\.00 ms .* old\n", earlier)


@pytest.mark.filterwarnings("ignore:.*3 unreadable lines were skipped")
def test_the_console_can_be_replaced(gpufl, old_logs, capsys):
    class Console(list):
        def print(self, text, **styles):
            self.append(text)

    session = gpufl.analyzer.GpuFlightSession(old_logs)
    session.console = Console()
    for name in ("stalls", "profile_samples", "perf_metrics", "pm_sampling"):
        getattr(session, f"inspect_{name}")(top_n=3)
    assert [bool(re.match("No .*samples: .* engine", text)) for text in session.console] == [True] * 4
    assert capsys.readouterr().out == ""


def test_raw_events_are_decoded_within_their_own_session(gpufl, old_logs):
    (old_logs / "notes.log").write_text('{"type":"other"}\n')
    events = gpufl.viz.read_events(old_logs)
    assert Counter(event["type"] for event in events) == {
        **dict.fromkeys(("job_start", "dictionary_update", "shutdown", "memcpy_event"), 2),
        **dict.fromkeys(("kernel_event", "scope_event"), 4),
        **dict.fromkeys(("device_metric_sample", "host_metric_sample"), 20),
    }
    table = gpufl.viz.read_df(f"{old_logs}/*.device.*")
    kernels = table[table.type == "kernel_event"]
    assert kernels[["app", "name"]].values.tolist() == [["before", "old"]] * 2 + [["after", "new\x1b[2J"]] * 2
    assert kernels.ts_ns.iloc[0] == START_NS + 100 * 10**6

    shutil.copy(old_logs / "gfl_block.scope.1.log.gz", old_logs / "cut.gz")
    os.truncate(old_logs / "cut.gz", (old_logs / "cut.gz").stat().st_size - 4)
    with pytest.warns(RuntimeWarning, match="cut.gz is damaged"):
        assert gpufl.viz.read_events(old_logs / "cut.gz")


def test_raw_events_survive_a_cut_name_and_an_unpacked_twin(gpufl, tmp_path):
    text = "".join(session_lines(0, "app", "CUT")["device"]).encode().replace(b"CUT", "aé".encode()[:2])
    text = text.replace(b",0,16,0]", b",%d,16,0]" % (2**64 - 2), 1)
    (tmp_path / "x.device.1.log").write_bytes(text)
    (tmp_path / "x.device.1.log.gz").write_bytes(gzip.compress(text))
    kernels = gpufl.viz.read_df(tmp_path).query("type == 'kernel_event'")
    assert kernels[["name", "dyn_shared"]].values.tolist() == [["a\ufffd", 2**64 - 2], ["a\ufffd", 0]]


def test_what_a_log_does_not_say_is_absent(gpufl, tmp_path):
    gpus = {"type": "job_start", "ts_ns": START_NS, "gpu_static_devices": [{"id": 2**40}, {"id": 0, "name": "GPU"}]}
    for name, record in {"timeless": {"type": "dictionary_update"}, "gpus": gpus}.items():
        (tmp_path / f"{name}.system.log").write_text(json.dumps(record | {"session_id": name}))
    timeless = gpufl.analyzer.GpuFlightSession(tmp_path, "timeless")
    assert timeless.session_start_ns is timeless.session_end_ns is None
    assert timeless.system.empty and {"gpu_util", "cpu_pct"} < set(timeless.system.columns)
    assert [device["id"] for device in gpufl.analyzer.GpuFlightSession(tmp_path, "gpus").static_devices] == [0]


def drawn(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.filterwarnings("ignore:.*3 unreadable lines were skipped")
def test_plots_draw_the_samples(gpufl, old_logs, monkeypatch):
    viz, ramp = gpufl.viz, [10 * i + 1 for i in range(10)]
    viz.init(f"{old_logs}/gfl_block.*")
    raw = viz.read_df(old_logs)
    for figure in (viz.show(last="2s"), viz.show(app="after"), viz.plot_kernel_timeline(raw[raw.app == "after"])):
        gpu, pcie, host = figure.axes
        assert drawn(gpu)["GPU"] == ramp and len(drawn(gpu)["kernels"]) == 2 and set(drawn(host)["CPU"]) == {12.5}
        assert drawn(pcie) == {"copies to GPU": [2**30 / 10**8]}
        assert [path.get_extents().width for path in gpu.collections[0].get_paths()] == pytest.approx([0.8])
    figure.savefig(old_logs / "timeline.png", dpi=30)
    assert drawn(viz.compare().axes[0]) == {"after": ramp, "before": [value - 1 for value in ramp]}
    assert set(drawn(viz.compare("session_id", "cpu", app="after").axes[0]).popitem()[1]) == {12.5}
    assert drawn(viz.plot_memory_timeline(raw).axes[0])["used, 00000002"] == list(range(100, 110))
    assert drawn(viz.plot_utilization_timeline(raw).axes[0])["GPU, 00000002"] == ramp
    for name, wrong in {"last": "soon", "colour": "red"}.items():
        with pytest.raises(ValueError, match=name):
            viz.show(**{name: wrong})
    with pytest.raises(ValueError, match="metric"):
        viz.compare(metric="ram")
    # A notebook would show the result a second time.
    monkeypatch.setattr("matplotlib.get_backend", lambda: "inline")
    assert viz.compare() is None
    with pytest.raises(TypeError, match="df"):
        viz.plot_combined_timeline([])
