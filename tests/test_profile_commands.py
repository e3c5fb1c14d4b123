"""What `inspect`, `diff`, `check`, `export` and `view` make of a profile. test_view_browser.py has the page."""

import json
from pathlib import Path

import pytest
from browser import Viewer
from checks import pick
from profiled import find_nvdisasm, write_profiles

pytestmark = pytest.mark.usefixtures("without_thread_sanitizer")

TESTS = Path(__file__).resolve().parent
UNPROFILED = TESTS.parent / "examples/pipeline-tape"


@pytest.fixture
def tapes(build, tmp_path):
    return write_profiles(build, tmp_path)


@pytest.fixture
def run(record):
    def run(*arguments, status=0, nvdisasm="/nowhere/nvdisasm"):
        done = record.warptape(*arguments, env={"NVDISASM": nvdisasm, "COLUMNS": 200})
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return run


@pytest.mark.standin
def test_sources_are_sought_once_with_or_without_a_launcher(record, play, tmp_path):
    """unit/test_lines.c has what is stored. Here the file is gone, which leaves a note."""
    cubin, output = tmp_path / "moved.cubin", tmp_path / "alone"
    original = (TESTS / "binaries/lines.cubin").read_bytes()
    cubin.write_bytes(original.replace(b"/tmp/lines", b"/dev/null/").replace(b"first", b"other"))
    job, env = play("launch other sync"), {"STANDIN_CUBIN": cubin, "WARPTAPE_ENGINES": "pc"}
    alone = record.spawn(*job, env=env | record.injection(output) | {"WARPTAPE_SOURCE": 1}, path=output).finish()
    for done, count in [(alone, 1), (record(*job, options=["--source"], env=env), 1), (record(*job, env=env), 0)]:
        notes = json.loads(record.warptape("report", done.path, "--json").stdout)["notes"]
        assert sum("/dev/null/lines.cu is no text file" in note["message"] for note in notes) == count


def test_inspect_lists_and_extracts_the_stored_cubins(run, tapes, tmp_path):
    listed = run("inspect", tapes[0], "--json")
    assert listed["kind"] == "recording" and {"first", "second", "squeezed(float*)"} < set(
        pick(listed["kernels"], "name")
    )
    page = run("inspect", tapes[0])
    assert "uncoalesced access at lines.h:2" in page and "squeezed" not in page
    assert "squeezed" in run("inspect", tapes[0], "--all")
    run("inspect", tapes[0], "--extract", tmp_path / "cubins")
    originals = {(TESTS / "binaries" / name).read_bytes() for name in ("lines.cubin", "before.cubin")}
    assert {path.read_bytes() for path in (tmp_path / "cubins").iterdir()} == originals
    assert "is a recording with no device code; `warptape profile`" in run("inspect", UNPROFILED, status=1)


def test_inspect_puts_samples_and_counts_beside_instructions(run, tapes, without_sanitizers):
    flags = ("inspect", tapes[0], "--sass", "--name", "first")
    (kernel,) = run(*flags, "--json", nvdisasm=find_nvdisasm())["kernels"]
    at = {instruction["offset"]: instruction for instruction in kernel["instructions"]}
    assert (at[0x70]["opcode"], at[0x70]["stalls"], at[0x60]["samples"]) == ("FADD", {"long_scoreboard": 900}, 0)
    assert (at[0x50]["counts"]["global_sectors"], at[0x100]["counts"]) == (3.2e9, {"executions": 0})
    page = run(*flags, nvdisasm=find_nvdisasm())
    rows = {line.split()[0]: line.split() for line in page.splitlines() if line.strip()}
    assert rows["0070"][1:5] == ["90.0%", "1,000", "16", "FADD"] and rows["0070"][-1] == "long_scoreboard"
    assert rows["0050"][-2:] == ["8x", "sectors"] and rows["lines.h:2"][1:] == [r"</script><img>\x1b[2J;"]


def test_diff_compares_counters_stalls_and_resources(run, tapes):
    profile = run("diff", *tapes, "--json")["profile"]
    assert pick(profile["kernels"], "name", "verdict") == [
        ("first", "changed"),
        ("sum", "changed"),
        ("steady(int*)", "same"),
        ("hungry(float*, int)", "changed"),
        ("added(int*)", "only_b"),
        ("removed(int*)", "only_a"),
    ]
    first, uncounted, steady, hungry, *_ = profile["kernels"]
    assert {key: (row["a"], row["b"]) for key, row in first["counters"].items() if row["verdict"] != "same"} == {
        "dram_throughput_percent": (20, 90),
        "load_sectors": (32000, 4000),
        "load_sectors_per_request": (32, 4),
        "load_efficiency_percent": (12.5, 100),
    }
    assert first["stalls"]["long_scoreboard"] == {"a": 0.9, "b": 0.5, "verdict": "less"}
    assert steady["stalls"]["wait"] == {"a": 0.7, "b": 0.4, "verdict": "same"}
    assert (first["gone_faults"], first["new_faults"], first["sass"]["verdict"]) == (["uncoalesced_access"], [], "same")
    assert (uncounted["a"]["bound"], uncounted["gone_faults"]) == ("parallelism", [])
    assert "registers" in pick(hungry["sass"]["regressions"], "measure") and "nvdisasm" in profile["no_sass"]

    page = " ".join(run("diff", *reversed(tapes)).split())
    assert "New fault uncoalesced access at lines.h:2" in page and "4,000 32,000 +700.0% load_sectors" in page
    assert "50% 90% +40 points long_scoreboard" in page and "sm_clock_hz" not in page
    assert "Counters A has none: its measurement yielded nothing" in page
    assert "A is not profiled" in run("diff", UNPROFILED, tapes[0])
    assert "profile" not in run("diff", UNPROFILED, UNPROFILED, "--json")


def test_diff_compares_instructions(run, tapes, without_sanitizers):
    (kernel,) = run("diff", *tapes, "--name", "sum", "--json", nvdisasm=find_nvdisasm())["profile"]["kernels"]
    opcodes = kernel["sass"]["opcodes"]
    assert opcodes["LDG.E.128"] == {"a": 1, "a_executions": 1000, "b": 0, "b_executions": 0}
    assert (opcodes["LDG.E"]["a"], opcodes["LDG.E"]["b"]) == (0, 4) and "EXIT" not in opcodes
    assert pick(kernel["sass"]["regressions"], "measure") == ["vector_loads"]


def test_check_holds_counters_to_budgets(run, tapes, tmp_path):
    file = tmp_path / "budgets.conf"
    sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
    file.write_text(f"[kernel first]\ncounter load_efficiency_percent >= 90%  # or so\nCounter\t{sectors}<=4e3\n")
    run("check", tapes[1], "--budgets", file)
    failed = run("check", tapes[0], "--budgets", file, "--json", status=1)["checks"][:2]
    assert pick(failed, "passed", "value", "reference") == [(False, 12.5, 90), (False, 32000, 4000)]
    assert "the recording has no counters" in run("check", UNPROFILED, "--budgets", file, status=1)
    for text, status, complaint in [
        ("[kernel first]\ncounter ipcs <= 1", 1, "no such counter"),
        ("[kernel steady]\ncounter ipc <= 1", 1, "no such kernel was measured"),
        ("counter ipc <= 1", 2, "belongs under [kernel NAME]"),
        *(
            (f"[kernel first]\ncounter {rest}", 2, "expected `counter")
            for rest in ("ipc = 1", "ipc <= nan", "<= 1", "ipc >= 1x")
        ),
    ]:
        file.write_text(text)
        assert complaint in run("check", tapes[0], "--budgets", file, status=status)


def test_exports_have_pm_samples_and_measurements_but_no_packed_files(run, tapes, tmp_path):
    run("export", tapes[0], "-o", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["value"] for event in events if "sm_active_percent" in event["name"]] == [
        70.5,
        71.5,
        72.5,
        73.5,
    ]
    begin, end, _, _ = (event for event in events if event.get("cat") == "measurement")
    assert (begin["args"]["kernel"], end["ts"] - begin["ts"]) == ("first", 100_000)
    (tmp_path / "tables").mkdir()
    run("export", tapes[0], "--format", "csv", "-o", tmp_path / "tables")
    tables = {path.stem for path in (tmp_path / "tables").iterdir()}
    assert "pc_sample" in tables and "file_part" not in tables


def test_pm_samples_take_the_tracks_of_gpm(build, tapes):
    def peaks(tape):
        with Viewer(build / "warptape", tape) as viewer:
            tracks = viewer.ask("picture")["tracks"]
        return sorted(
            (track["name"], track["pieces"][-1])
            for track in tracks
            if track["type"] in ("gauge", "sampled") and track["pieces"][-1]
        )

    assert peaks(tapes[0]) == [("DRAM activity", 12), ("SM activity", 73.5), ("lts__t_requests.sum", 5)]
    assert peaks(tapes[1]) == [("DRAM activity", 12), ("SM activity", 11)]
