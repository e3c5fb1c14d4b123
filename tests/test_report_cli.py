"""The report command, on the recording of examples/pipeline.cu that ships with the project and on damaged copies."""

import contextlib
import fcntl
import json
import math
import os
import pty
import re
import resource
import shlex
import shutil
import struct
import subprocess
import termios
import zlib
from collections import defaultdict
from pathlib import Path

import pytest

import tape

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"
# What examples/pipeline.cu does.
STEPS, SWEEPS, PLATE_BYTES = 100, 24, 8192 * 4096 * 4
CALLS = {"diffuse": STEPS * SWEEPS, "add_heat": STEPS, "reduce<Sum>": STEPS, "reduce<Max>": STEPS, "histogram": STEPS}
KERNELS = sum(CALLS.values())

SEGMENT_HEADER_BYTES, CHUNK_HEADER_BYTES = 44, 52
PLAIN_TERMINAL = {"COLUMNS": None, "NO_COLOR": None, "TERM": "xterm"}
STYLE = re.compile(r"\033\[\d+m")


def process_of(path):
    (stream,) = (stream for stream in tape.read(path) if stream.labels["role"] == "process")
    return stream


def calls_by_name(figures):
    return {kernel["name"].removeprefix("void ").partition("(")[0]: kernel["calls"] for kernel in figures["kernels"]}


def section(page, title):
    (text,) = (text for text in page.split("\n\n") if text.startswith(title))
    return text


@pytest.fixture(scope="module")
def stream():
    return process_of(EXAMPLE)


@pytest.fixture
def report(record):
    """`report(*flags, path=..., status=...)` runs the command and checks its exit status."""

    def run(*flags, path=EXAMPLE, status=0, env=None):
        done = record.warptape("report", path, *flags, env=PLAIN_TERMINAL | (env or {}))
        assert done.returncode == status, done.stderr
        assert status == 0 or done.stdout == ""
        return done

    return run


@pytest.fixture
def figures(report):
    return lambda *flags, **how: json.loads(report("--json", *flags, **how).stdout)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "copy")


def test_totals_and_kernels_match_the_tape(figures, stream):
    result, rows = figures(), stream.rows("kernel")
    assert (result["schema"], result["complete"], result["findings"], result["problems"]) == (1, True, [], [])
    totals = [result["totals"][key] for key in ("kernels", "kernel_time_ns", "launches", "lost")]
    assert totals == [KERNELS, sum(row["duration_ns"] for row in rows), 5 * STEPS, 0]
    assert calls_by_name(result) == CALLS
    assert result["kernels"] == sorted(result["kernels"], key=lambda kernel: -kernel["total_ns"])
    for kernel in result["kernels"]:
        durations = sorted(row["duration_ns"] for row in rows if row["shape"]["name"] == kernel["symbol"])
        assert (kernel["calls"], kernel["total_ns"]) == (len(durations), sum(durations))
        for percent in (50, 99):
            exact = durations[math.ceil(len(durations) * percent / 100) - 1]
            assert kernel[f"p{percent}_ns"] == pytest.approx(exact, rel=0.01)


def union_and_gaps(rows):
    """The length of the rows' union, and the (length, start) of each gap in it."""
    spans = sorted((row["start_ns"], row["start_ns"] + row["duration_ns"]) for row in rows)
    length, gaps, reach = 0, [], spans[0][0]
    for start, end in spans:
        if start > reach:
            gaps.append((start - reach, reach))
        length += max(0, end - max(start, reach))
        reach = max(reach, end)
    return length, gaps


def work_of(stream):
    return [row for kind in ("kernel", "copy", "memset") for row in stream.rows(kind)]


def test_time_matches_the_tape(figures, stream):
    result = figures()
    busy, gaps = union_and_gaps(work_of(stream))
    idle = sum(length for length, _ in gaps)
    assert result["time"] == {
        "span_ns": busy + idle,
        "busy_ns": busy,
        "idle_ns": idle,
        "compute_ns": union_and_gaps(stream.rows("kernel"))[0],
        "communication_ns": 0,
        "overlap_ns": 0,
    }
    longest = sorted(gaps, key=lambda gap: -gap[0])[:3]
    assert [(gap["duration_ns"], gap["start_ns"]) for gap in result["idle_gaps"]] == longest


def test_scopes_match_the_tape(figures, stream):
    scopes, gpu_ns = figures()["scopes"], defaultdict(int)
    for row in work_of(stream):
        for name in row["scope"]:
            gpu_ns[name] += row["duration_ns"]
    assert {scope["name"]: (scope["calls"], scope["kernels"]) for scope in scopes} == {
        "allocate": (1, 0),
        "load plate": (1, 0),
        "step": (STEPS, KERNELS),
        "add heat": (STEPS, STEPS),
        "diffuse": (STEPS, STEPS * SWEEPS),
        "measure": (STEPS, 3 * STEPS),
    }
    assert all(scope["gpu_ns"] == gpu_ns[scope["name"]] for scope in scopes)


def test_copies_memory_and_occupancy_are_those_of_the_program(figures):
    result = figures()
    (pageable,) = (copy for copy in result["copies"] if copy["from_memory"] == "pageable")
    assert (pageable["direction"], pageable["calls"], pageable["bytes"]) == ("to_device", 1, PLATE_BYTES)
    (memory,) = (memory for memory in result["memory"] if memory["kind"] == "device")
    assert memory["peak_bytes"] == pytest.approx(2 * PLATE_BYTES, rel=0.01)
    ((shape,),) = (kernel["shapes"] for kernel in result["kernels"] if kernel["name"].startswith("histogram"))
    assert (shape["grid"], shape["block"], shape["limiter"]) == ([1024, 1, 1], [128, 1, 1], "shared_memory")


def test_the_page_has_its_sections_and_short_names(report):
    done = report()
    assert (done.stderr, STYLE.search(done.stdout)) == ("", None)
    titles = [line.partition("  ")[0] for line in done.stdout.splitlines() if line[:1].strip()]
    assert (
        "/".join(titles)
        == "Recording/Findings/GPU time/Idle time/Kernels/Launch shapes/Scopes/Copies/Host/Memory/Telemetry"
    )
    assert "complete, nothing lost" in done.stdout
    assert {line.split()[-1] for line in section(done.stdout, "Kernels").splitlines()[2:]} == set(CALLS)
    host = section(done.stdout, "Host")
    assert re.search(r"waiting for the GPU\n.* cuStreamSynchronize\n", host)
    assert re.search(rf" {STEPS} .* launching graphs", host)


def test_top_cuts_lists_and_all_does_not(report):
    assert "and 3 more kernels" in report("--top", "2").stdout
    assert "(--all)" not in report("--all").stdout


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--name", "reduce"], ["reduce<Sum>", "reduce<Max>"]),
        (["--name", "reduce<sum>"], ["reduce<Sum>"]),
        (["--name", "h*gram*"], ["histogram"]),
        (["--scope", "step/diffuse"], ["diffuse"]),
        (["--scope", "add*"], ["add_heat"]),
        (["--scope", "measure", "--name", "Max"], ["reduce<Max>"]),
        (["--scope", "allocate", "--name", "reduce"], []),
        (["--device", "0", "--run", "last"], CALLS),
    ],
)
def test_filters_choose_kernels(figures, flags, names):
    assert calls_by_name(figures(*flags)) == {name: CALLS[name] for name in names}


def test_a_process_is_chosen_by_its_pid(figures, stream):
    assert calls_by_name(figures("--process", stream.labels["pid"])) == CALLS


def test_from_and_to_split_the_kernels(figures, stream):
    moment = f"{stream.rows('kernel')[1000]['start_ns'] - figures()['start_ns']}ns"
    assert [figures(flag, moment)["totals"]["kernels"] for flag in ("--to", "--from")] == [1000, KERNELS - 1000]


def test_time_that_a_filter_leaves_out_is_not_idle(report, figures):
    result = figures("--scope", "measure")
    assert ("idle_ns" in result["time"], result["idle_gaps"]) == (False, [])
    page = report("--scope", "measure").stdout
    assert "matching work alone" in section(page, "GPU time")
    assert "ignores --scope" in section(page, "Memory")


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--scope", "stp"], 1, ["no scope matches 'stp'", "'step'"]),
        (["--name", "gemm"], 1, ["no kernel matches 'gemm'", "diffuse"]),
        (["--device", "7"], 1, ["no device matches '7'"]),
        (["--rank", "7"], 1, ["no rank matches '7'"]),
        (["--process", "0"], 1, ["no process matches '0'"]),
        (["--run", "first"], 1, ["no run matches 'first'"]),
        (["--from", "1h"], 1, ["the recording lasts"]),
        (["--jsn"], 2, ["--jsn", "--help"]),
        (["--from", "5"], 2, ["--from", "duration"]),
        (["--from", "2s", "--to", "1s"], 2, ["before"]),
        (["--top", "0"], 2, ["--top"]),
        (["--color", "yes"], 2, ["always"]),
        (["another"], 2, ["one recording"]),
    ],
)
def test_a_wrong_request_gets_one_message(report, flags, status, words):
    (message,) = report(*flags, status=status).stderr.splitlines()
    assert [word for word in words if word not in message] == []


def test_what_is_no_tape_is_named(report, tmp_path):
    (tmp_path / "bare").mkdir()
    (tmp_path / "notes").write_text("not a tape\n" * 20)
    for name, cause in {
        "absent": "No such file",
        "bare": "holds no recording",
        "notes": "not a warptape segment",
    }.items():
        message = report(path=name, status=1).stderr
        assert name in message and cause in message


def test_segments_without_content_are_named(report, copy):
    for path in copy.glob("*/*.wts"):
        path.write_bytes(b"")
    assert "empty or truncated" in report(path=copy, status=1).stderr


def test_a_newer_format_asks_for_an_upgrade(report, copy):
    for path in copy.glob("*/*.wts"):
        data = bytearray(path.read_bytes())
        struct.pack_into("<I", data, 8, 3)
        struct.pack_into("<I", data, 40, zlib.crc32(data[:40]))
        path.write_bytes(data)
    message = report(path=copy, status=1).stderr
    assert "version 3" in message and "upgrade" in message


def last_kernel_chunk(path):
    """The segment's file, the offset of the middle of the chunk's payload, and the chunk's rows."""
    (segment,) = process_of(path).segments
    at, found = SEGMENT_HEADER_BYTES, []
    for chunk in segment.chunks:
        at += CHUNK_HEADER_BYTES + len(chunk.payload)
        if chunk.kind == "kernel":
            found.append((segment.path, at - len(chunk.payload) // 2, chunk.rows))
    return found[-1]


@pytest.mark.parametrize("cause", ["truncated", "corrupted"])
def test_damage_is_named_and_the_rest_is_read(report, figures, copy, cause):
    path, at, rows = last_kernel_chunk(copy)
    data = path.read_bytes()
    path.write_bytes(data[:at] if cause == "truncated" else data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :])
    done, result = report(path=copy), figures(path=copy)
    assert f"{path} is {cause}" in done.stderr
    assert cause in section(done.stdout, "What is missing")
    assert re.search(r"Tape +damaged", done.stdout)
    assert re.search("may have been busier|could be read", section(done.stdout, "GPU time"))
    assert (result["complete"], result["totals"]["kernels"], result["totals"]["lost"]) == (False, KERNELS - rows, rows)
    if cause == "corrupted":
        assert result["copies"] == figures()["copies"]


def test_an_unreadable_process_does_not_pass_for_nothing_lost(report, copy):
    for segment in process_of(copy).segments:
        segment.path.write_bytes(b"")
    page = report(path=copy).stdout
    assert "damaged, losses unknown" in page
    assert "No GPU work could be read" in page


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_no_error_and_a_full_disk_is(record, flags):
    reader, writer = os.pipe()
    os.close(reader)
    run = record.spawn(record.program, "report", EXAMPLE, *flags, stdout=writer).finish()
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, "")
    with open("/dev/full", "wb") as full:
        run = record.spawn(record.program, "report", EXAMPLE, *flags, stdout=full).finish()
    assert run.returncode == 1 and "No space left" in run.stderr


@pytest.mark.parametrize("words", ["report --html -o", "check --junit", "check --markdown"])
def test_a_file_that_cannot_be_written_whole_is_not_left(record, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command, *flags = words.split()
    baseline = ["--baseline", EXAMPLE] * (command == "check")
    how = {"preexec_fn": limit, "stdout": subprocess.DEVNULL}
    run = record.spawn(record.program, command, EXAMPLE, *baseline, *flags, "out", **how).finish()
    assert (run.returncode, run.stderr) == (1, "warptape: cannot write out: File too large\n")
    assert not (record.folder / "out").exists()


def on_terminal(record, columns, flags=(), env=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    how = {"env": PLAIN_TERMINAL | (env or {}), "stdin": subprocess.DEVNULL, "stdout": theirs}
    run = record.spawn(record.program, "report", EXAMPLE, *flags, **how)
    os.close(theirs)
    output = b""
    # A terminal whose other end has closed reads as an error.
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 65536):
            output += piece
    os.close(ours)
    assert run.finish().returncode == 0
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
def test_the_page_fits_the_terminal(record, report, columns):
    page = STYLE.sub("", on_terminal(record, columns))
    assert max(map(len, page.splitlines())) <= columns
    assert "diffuse" in section(page, "Kernels")
    assert page == report(env={"COLUMNS": columns}).stdout


@pytest.mark.parametrize(
    ("flags", "env", "coloured"),
    [
        ([], {}, True),
        ([], {"NO_COLOR": "1"}, False),
        ([], {"TERM": "dumb"}, False),
        (["--color", "never"], {}, False),
        (["--color", "always"], {"NO_COLOR": "1"}, True),
        (["--json"], {}, False),
    ],
)
def test_colour_on_a_terminal(record, flags, env, coloured):
    assert ("\033" in on_terminal(record, 80, flags, env)) == coloured


def test_a_summary_without_gpu_work_has_no_zeros(record):
    summary = record("sh", "-c", "exit 3").stderr
    assert "exited with status 3" in summary
    assert "0 kernels" not in summary


def test_the_summary_suggests_a_report_of_its_own_run(record, play, tmp_path):
    for count in (1, 2):
        run = record(*play(f"repeat {count} {{ launch empty }} sync"), path=tmp_path / "reused")
        arguments = shlex.split(run.stderr.rpartition("for more: warptape ")[2])
        assert ("--run" in arguments) == (count == 2)
        assert json.loads(record.warptape(*arguments, "--json").stdout)["totals"]["kernels"] == count
