"""`warptape diff` and `warptape check`. tests/unit/test_comparison.c has the statistics."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from checks import pick
from harness import until

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"


def job(play, milliseconds=10, steps=12):
    return play(f"scratch repeat {steps} {{ push step spin {milliseconds} launch empty copy pinned_in 4096 sync pop }}")


def check(record, *arguments, status):
    done = record.warptape("check", "--json", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)["checks"]


def failures(checks):
    return [(row["title"], row["message"]) for row in checks if not row["passed"]]


def budgets(record, text):
    path = record.folder / "budgets.conf"
    path.write_bytes(text.encode())
    return ["--budgets", path]


@pytest.mark.alone
def test_the_same_program_passes_and_a_slower_kernel_fails_by_name(record, play):
    first, again, slower = (record(*job(play, *how)).path for how in [(10, 12), (10, 20), (11, 12)])
    check(record, again, "--baseline", first, status=0)
    failed = [row for row in check(record, slower, "--baseline", first, status=1) if not row["passed"]]
    assert [row.get("kernel") for row in failed] == [None, "spin"] and failed[0]["measure"] == "kernel_time"
    assert failed[1]["value_ns"] == pytest.approx(1.1 * failed[1]["reference_ns"], rel=0.02)
    check(record, slower, "--baseline", first, "--tolerance", "15%", status=0)

    diff = json.loads(record.warptape("diff", "--json", slower, again).stdout)
    assert (diff["step_scope"], diff["a"]["steps"], diff["b"]["steps"]) == ("step", 10, 18)
    assert pick(diff["kernels"], "name", "verdict", "b_calls") == [("spin", "less", 1), ("empty", "same", 1)]
    assert pick(diff["scopes"], "name", "verdict") == [("step", "less")]
    assert diff["totals"]["copied"] == {"verdict": "same", "a_bytes": 4096, "b_bytes": 4096, "noise_bytes": 0}
    page = record.warptape("diff", first, slower, env={"COLUMNS": 60}).stdout
    assert [line for line in page.splitlines() if "slower" in line and line.endswith("spin")]
    assert max(map(len, page.splitlines())) <= 60


def test_graph_launches_are_steps_and_the_last_run_of_a_directory_counts(record, play):
    path = record.folder / "both"
    record(*play("launch other sync"), path=path)
    record(*play("stream 1 capture 0 { launch empty launch empty } repeat 9 { replay 0 } sync"), path=path)
    diff = json.loads(record.warptape("diff", "--json", path, path).stdout)
    assert (diff["step_basis"], diff["a"]["steps"]) == ("graph", 7)
    assert pick(diff["kernels"], "name", "a_calls") == [("empty", 2)]


def test_only_steps_that_were_traced_throughout_count(record, play):
    run = record(*play("repeat 20 { push step launch empty launch empty pop } sync"), options=["--launches", "21"])
    diff = json.loads(record.warptape("diff", "--json", run.path, run.path).stdout)
    assert (diff["a"]["steps"], diff["totals"]["kernels"]["a"]) == (9, 2)


def test_diff_tells_a_program_when_the_steps_differ(record, play):
    diff = json.loads(record.warptape("diff", "--json", record(*play("launch empty sync")).path, EXAMPLE).stdout)
    assert (diff["step_basis"], diff["steps_differ"]) == ("none", True)


def test_budgets(record):
    text = (
        "\ufeff# per step\r\nlaunches = 5/step\r\nKernel_Time = 3ms / step ; too tight\r\nsynchronizations = 101\r\n"
        "memory = 1GiB\r\n\r\n[kernel diffuse]\r\nkernels = 23/step\r\n[scope 'add heat']\r\nlaunches = 100\r\n"
        "[kernel renamed]\r\nkernels = 1\r\n[run]\r\ntime = 1s\r\n"
    )
    checks = check(record, EXAMPLE, *budgets(record, text), status=1)
    assert len(checks) == 9 and failures(checks)[:2] == [
        ("kernel time per step", "3.47 ms against a budget of 3.00 ms (+15.5%)"),
        ("kernels per step of kernel diffuse", "24 against a budget of 23 (+4.3%)"),
    ]
    ((title, message),) = failures(checks)[2:]
    assert "renamed" in title and "renamed" in message
    check(record, EXAMPLE, *budgets(record, "launches = 500\ncopied = 25KiB/step"), status=0)


def test_a_gate_that_cannot_see_fails(record, play):
    limit = budgets(record, "launches = 1000")
    for script, trouble in [("push a pop", "no kernel"), ("launch empty sync exit 3", "its job failed")]:
        assert trouble in failures(check(record, record(*play(script)).path, *limit, status=1))[0][1]
    plain = record(*play("launch empty sync")).path
    check(record, plain, *limit, status=0)
    assert "no steps" in failures(check(record, plain, *budgets(record, "launches = 9/step"), status=1))[0][1]


def test_a_run_without_kernels_fails_its_baseline_in_every_file(record, play):
    empty = record(*play("push a pop")).path
    junit, markdown = record.folder / "out.xml", record.folder / "out.md"
    for run, baseline in [(empty, EXAMPLE), (EXAMPLE, empty)]:
        checks = check(record, run, "--baseline", baseline, "--junit", junit, "--markdown", markdown, status=1)
        ((_, message),) = failures(checks)
        assert "no kernel" in message and "no kernel" in markdown.read_text()
        assert len(ElementTree.parse(junit).findall(".//failure")) == 1
        junit.unlink()
        markdown.unlink()


def test_a_budget_never_holds_for_lack_of_anything_to_measure(record, play):
    path = record.folder / "both"
    record(*play("push old launch other sync pop"), path=path)
    record(*play("spin 5 repeat 8 { push step launch empty pop } sync"), path=path)
    text = (
        "[kernel other]\nkernels = 9\n[scope old]\nlaunches = 9\n"
        "[kernel spin]\nkernel-time = 1s/step\ncommunication-time = 1s\nkernels = 0/step"
    )
    messages = [message for _, message in failures(check(record, path, *budgets(record, text), status=1))]
    words = ["no such kernel", "no such scope", "in no step", "NCCL"]
    assert len(messages) == len(words) and all(map(str.__contains__, messages, words)), messages
    assert "outside the steps" in record.warptape("diff", path, path).stderr


def test_a_watched_run_is_held_by_the_steps_of_its_windows(record, play):
    script = "launch empty sync print ready wait repeat 30 { push step launch empty launch other sync pop }"
    watched = record.start(*play(script), mode="watch")
    watched.expect("ready")
    until(lambda: watched.rows("tracing"), "the stream to begin")
    assert watched.ctl("trace", "--launches", "21").returncode == 0
    watched.proceed()
    path = watched.finish().path
    checks = check(record, path, "--baseline", path, *budgets(record, "launches = 2/step"), status=0)
    assert [row["value"] for row in checks if row.get("measure") == "launches"] == [2, 2]
    for flags in [budgets(record, "kernels = 30"), ["--baseline", path, "--whole-run"]]:
        assert "only part of the run" in failures(check(record, path, *flags, status=1))[0][1]
        check(record, path, *flags, "--window", "1", status=0)
    diff = json.loads(record.warptape("diff", "--json", "--whole-run", path, EXAMPLE).stdout)
    assert (diff["a"].get("partial"), diff["b"].get("partial")) == (True, None)


def test_of_a_few_scopes_the_last_counts_only_if_they_hold_the_whole_step(record, play):
    for between, steps in ("", 3), ("launch other", 2):
        path = record(*play(f"launch other sync repeat 3 {{ push step launch empty pop {between} }} sync")).path
        diff = json.loads(record.warptape("diff", "--json", "--step", "step", path, path).stdout)
        assert (diff["a"]["steps"], diff["totals"]["launches"]["a"]) == (steps, 1 + bool(between))


def test_a_last_scope_that_is_cut_short_is_no_step_even_alone(record, play):
    path = record(*play("repeat 2 { push step launch empty pop sync }")).path  # CUDA starts in the first
    checks = check(record, path, "--step", "step", *budgets(record, "synchronizations = 0/step"), status=1)
    assert len(failures(checks)) == 1


@pytest.mark.parametrize("flag", ["--junit", "--markdown"])
def test_its_files_replace_only_its_own(record, flag):
    flags = budgets(record, "launches = 5000")
    segment = next(shutil.copytree(EXAMPLE, record.folder / "run").glob("*/*"))
    trace, binary, earlier = (record.folder / name for name in ("trace.json", "app", "earlier"))
    trace.write_text('{"traceEvents": []}')
    shutil.copy("/bin/true", binary)
    for path in flags[1], segment, trace, binary:
        before = path.read_bytes()
        done = record.warptape("check", "run", *flags, flag, path)
        assert (done.returncode, path.read_bytes()) == (2, before) and "would be lost" in done.stderr
    earlier.touch()
    for _ in range(2):
        assert record.warptape("check", "run", *flags, flag, earlier).returncode == 0
        assert "launches" in earlier.read_text()
    assert (record.warptape("check", "missing", *flags, flag, earlier).returncode, earlier.exists()) == (1, False)
    assert "`warptape inspect`" in record.warptape("report", binary).stderr


def test_one_file_by_two_names_keeps_the_first(record):
    done = record.warptape("check", EXAMPLE, "--baseline", EXAMPLE, "--markdown", "out", "--junit", "./out")
    assert done.returncode == 2 and (record.folder / "out").read_text().startswith("### warptape check")


def test_markdown_and_junit_keep_names_as_text(record):
    name = '<b>|*x*&\x1b\uffff"[y](z)'
    flags = [*budgets(record, f"[scope {name}]\nkernels = 1\n[run]\nlaunches = 500"), "--baseline", EXAMPLE]
    done = record.warptape("check", EXAMPLE, *flags, "--junit", "out.xml", "--markdown", "-")
    assert done.returncode == 1 and not set("\x1b<") & set(done.stdout)
    rows = [line for line in done.stdout.splitlines() if line.startswith("|")]
    assert {line.count("|") for line in rows} == {4} and "**failed**" in rows[2]
    (suite,) = ElementTree.parse(record.folder / "out.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == (str(len(suite)), "1")
    assert '<b>|*x*&\\x1b\ufffd"[y](z)' in suite[0].get("name") and suite[0].find("failure") is not None
    assert any("diffuse" in case.get("name") for case in suite)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no budget"),
        ("speed = 3", "budgets.conf:1: a run has no budget 'speed'"),
        ("\ntime = 5", "budgets.conf:2: time needs a duration"),
        ("launches = 5/epoch", "needs a whole number"),
        ("memory = 1G/step", "takes no /step"),
        ("[kernel a]\nmemory = 1G", "a kernel has no budget 'memory'"),
        ("[kernel]", "expected [run], [kernel NAME]"),
        ("[scope a", "expected [run], [kernel NAME]"),
        ("launches 5", "expected `measure = limit`"),
    ],
)
def test_a_wrong_budget_is_refused(record, text, words):
    done = record.warptape("check", EXAMPLE, *budgets(record, text))
    assert done.returncode == 2 and words in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["check", EXAMPLE], 2, "--baseline"),
        (["check", EXAMPLE, "--baseline", EXAMPLE, "--tolerance", "5"], 2, "a percentage"),
        (["check", EXAMPLE, "--baseline", EXAMPLE, "--junit", "no/such/file"], 1, "cannot write no/such/file"),
        (["check", EXAMPLE, "--budgets", "any", "--wall", "5%"], 2, "--wall needs --baseline"),
        (["diff", EXAMPLE], 2, "two recordings"),
        (["diff", EXAMPLE, "nowhere"], 1, "nowhere"),
        (["diff", EXAMPLE, EXAMPLE, "--step", "epoch"], 1, "no scope 'epoch'"),
    ],
)
def test_refusals(record, arguments, status, words):
    done = record.warptape(*arguments)
    assert done.returncode == status and words in done.stderr
