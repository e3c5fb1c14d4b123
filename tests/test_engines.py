"""The profiling engines on the stand-ins, whose chip has three counters of one pass each, and whose kernels execute one
instruction and give one PC sample for each block. tests/gpu/test_gpu_engines.py has what only hardware shows."""

import shlex

import pytest
from profiles import INSTRUCTIONS, LAUNCHES, NONE, REPLAY, SCOPE, measured, messages, samples

pytestmark = pytest.mark.standin
SHAPE = "shape 5 1 1 32 1 1 0"


@pytest.fixture
def profile(record, play):
    def run(script, *options, mode="profile", status=0, **env):
        run = record(*play(f"{SHAPE} {script}"), mode=mode, options=options, env={"STANDIN_REAL_MEMORY": 1} | env)
        assert run.returncode == status, run.stderr
        return run

    return run


@pytest.mark.parametrize("style", ["plain", "ex", "cooperative"])
def test_a_replay_leaves_no_trace(profile, style):
    busy = "thread { stream 2 repeat 300 { launch other } }"
    script = f"kernels library style {style} alloc device 3000000 {busy} push outer repeat 4 {{ add }} pop join value"
    run = profile(script, "-k", "add", "--skip", "1", "--count", "2", "--cache", "cold" if style == "ex" else "warm")
    assert (run.printed("value"), run.losses, messages(run)) == (["4"], {}, [])
    assert [run.count(kind) for kind in ("kernel", "copy", "memory")] == [304, 1, 1]
    launches = [row["correlation"] for row in run.rows("kernel") if row["shape"]["name"] == "add"]
    rows = measured(run, "add")
    assert [(row["method"], row["passes"], row["scope"], row["correlation"]) for row in rows] == [
        (REPLAY, 4, ("outer",), correlation) for correlation in launches[1:3]
    ]
    assert [(row["metrics"][INSTRUCTIONS], row["cold"]) for row in rows] == [(5, style == "ex")] * 2
    (counts,) = rows[0]["counts"]
    assert (counts["executions"], counts["active_threads"], counts["global_sectors"]) == (5, 160, None)
    assert (samples(run, "add"), samples(run, "add", dense=True), samples(run, "other")) == (20, 10, 1500)
    assert {(row["reason"], row["not_issued"]) for row in run.rows("pc_sample")} == {("wait", 1)}
    assert [row["file"] for row in run.rows("file_part")] == [counts["file"]]


@pytest.mark.parametrize(
    ("memory", "options", "env", "reason"),
    [
        ("pinned 8", (), {}, "it takes a pointer to host memory"),
        ("managed 8 alloc device 8", (), {}, "the process has managed memory, which the host may be using"),
        ("device 8", (), {"STANDIN_PRINTING_KERNEL": "add"}, "it can print, allocate or launch from the device"),
        (
            "device 8",
            (),
            {"STANDIN_FREE_BYTES": 1 << 20},
            "the GPU has too little free memory for a copy of what is in use",
        ),
        ("device 8 context", (), {}, "the process has several contexts, which may copy to each other"),
        ("device 8", ("--replay", "off"), {}, "--replay is off"),
    ],
)
def test_what_cannot_be_replayed_supplies_its_own_passes(profile, memory, options, env, reason):
    run = profile(f"alloc {memory} repeat 7 {{ add launch other }} value", "-k", "add", *options, **env)
    (row,) = measured(run, "add")
    assert (row["method"], row["passes"], row["reason"], row["metrics"][INSTRUCTIONS]) == (LAUNCHES, 4, reason, 5)
    assert (run.printed("value"), run.losses, run.count("kernel")) == (["7"], {"measured": 4}, 10)


def test_only_like_launches_supply_passes(profile):
    run = profile("spin 3 repeat 3 { spin 1 spin 2 }", "--replay", "off", "--engines", "counters")
    (row,) = measured(run, "spin")
    assert (row["passes"], row["metrics"]["gpu__time_duration.sum"]) == (3, 1e6)
    assert [kernel["duration_ns"] for kernel in run.rows("kernel")] == [3e6, 2e6, 2e6, 2e6]


def test_too_few_launches_are_reported(profile):
    run = profile("alloc pinned 8 add add add value", "--engines", "counters")
    assert ([row["method"] for row in measured(run, "add")], run.count("metric")) == ([NONE], 0)
    assert "add came only 2 times of the 3 that its metrics need without replay" in messages(run)[0]
    assert run.printed("value") == ["3"]


def test_a_kernel_that_stops_coming_gives_up_the_counters(profile):
    run = profile(
        "alloc pinned 8 add add repeat 20 { launch other } repeat 4 { add }", "--engines", "counters", "-k", "add,other"
    )
    assert [(row["shape"]["name"], row["method"]) for row in run.rows("measurement")] == [
        ("add", NONE),
        ("other", REPLAY),
        ("add", LAUNCHES),
    ]


def test_a_window_may_close_at_a_measured_launch(profile):
    run = profile("alloc device 8 add repeat 5 { launch other } sync", "--launches", "1", "-k", "add,other")
    assert ([row["shape"]["name"] for row in run.rows("measurement")], samples(run, "other")) == (["add"], 0)


def test_a_cancelled_thread_leaves_the_engines_usable(profile):
    run = profile("init thread { cancel launch empty } join launch other sync", "-k", "empty,other")
    assert measured(run, "other")[0]["method"] == REPLAY


def test_a_forked_child_does_not_keep_the_counters(record, play):
    script = "init push s launch empty fork { print child sleep 3000 _exit 0 } wait pop push s launch other sync pop"
    run = record.start(*play(script), mode="profile", options=("--scope", "s", "--engines", "pc"))
    run.expect("child")
    assert (samples(run.finish(), "other"), messages(run)) == (1, [])


def test_a_range_that_ends_in_a_capture_holds_up_no_other(profile):
    script = "stream 1 launch empty push a capture 0 { launch empty pop } repeat 2 { push b launch other pop } sync"
    run = profile(script, "--engines", "scopes")
    assert [measured(run, name)[0]["method"] for name in "ab"] == [NONE, SCOPE]
    assert "the range a was not measured" in messages(run)[0]


def test_the_kernels_that_matter_are_chosen(profile):
    run = profile("stream 1 spin 200 launch empty capture 0 { launch other } replay 0 sync", "--engines", "pc,sass")
    assert [row["shape"]["name"] for row in run.rows("measurement")] == ["spin"]
    assert (samples(run, "other"), run.count("kernel"), run.count("metric")) == (5, 3, 0)


def test_a_new_context_is_profiled_too(profile):
    run = profile(
        "launch empty reset launch other sync", "-k", "empty,other", "--metrics", "smsp__inst_excuted,duration_ns"
    )
    assert [list(measured(run, name)[0]["metrics"]) for name in ("empty", "other")] == [["gpu__time_duration.sum"]] * 2
    unknown, sass = messages(run)
    assert f"no metric 'smsp__inst_excuted', and the nearest is {INSTRUCTIONS}" in unknown
    assert "the sass engine serves only the first context" in sass


def test_passes_go_into_one_tape(profile):
    script = "init repeat 3 { push step launch empty push inner launch other pop pop sleep 5 } sync"
    run = profile(script, "--engines", "all", "--rerun", "--counter-scope", "st*", "--pm-period", "1ms", "-k", "other")
    passes = {
        s.labels["pass"]: (s.labels.get("engines"), s.labels.get("timing"), s.count("kernel")) for s in run.streams
    }
    assert passes == {
        "1": (None, None, 6),
        "2": ("pc,counters,sass", "no", 6),
        "3": ("pm", "no", 6),
        "4": ("scopes", "no", 6),
    }
    (scope,) = measured(run, "step")
    assert (scope["method"], scope["passes"], scope["scope"]) == (SCOPE, 2, ("step",))
    assert scope["metrics"]["gpu__time_duration.sum"] == 2000
    assert {row["duration_ns"] for row in run.rows("pm_sample")} == {1_000_000}
    assert (messages(run), run.report()["totals"]["kernels"]) == ([], 6)


def test_a_pass_that_fails_is_the_last(profile):
    run = profile("launch empty sync exit 3", "--rerun", status=3)
    assert [stream.labels["pass"] for stream in run.streams] == ["1"]
    assert "failed in pass 1, so it was not run again for pc,counters,sass" in run.stderr


@pytest.mark.parametrize(
    ("error", "remedy"), [(35, "NVreg_RestrictProfilingToAdminUsers=0"), (26, "dcgmi profile --pause")]
)
def test_without_counters_the_job_is_still_traced(profile, error, remedy):
    run = profile("alloc device 8 add add value", STANDIN_COUNTERS_ERROR=error)
    assert (run.printed("value"), run.count("kernel"), run.losses) == (["2"], 2, {})
    (message,) = messages(run)
    assert remedy in message


def test_one_process_of_a_job_has_a_gpus_counters(record, play):
    first, second = (shlex.join(play(script)) for script in ("launch empty print ready wait", "launch other sync"))
    run = record.start(
        "sh", "-c", f"{first} | (read ready; {second}; echo done)", mode="profile", options=("--engines", "pc")
    )
    run.expect("done")
    assert (samples(run.finish(), "empty"), samples(run, "other"), run.count("kernel")) == (1, 0, 2)
    assert ["in use" in message for message in messages(run)] == [True]


def test_an_engine_that_yields_nothing_says_so(profile):
    (message,) = messages(profile("launch empty sleep 5 sync", "--engines", "pm", STANDIN_NO_PM_SAMPLES=1))
    assert message.startswith("the pm engine yielded nothing")


def test_engines_run_in_a_window(record, play):
    run = record.start(
        *play(f"{SHAPE} launch empty sync print ready wait repeat 6 {{ launch other }} sync print done wait"),
        mode="watch",
        options=("--engines", "pc,counters"),
    )
    run.expect("ready")
    assert run.ctl("trace", "--for", "1m").returncode == 0
    run.proceed()
    run.expect("done")
    (row,) = measured(run.finish(), "other")
    assert (row["method"], row["reason"]) == (LAUNCHES, "profiling began after CUDA had started")
    assert (samples(run, "empty"), samples(run, "other")) == (0, 15)


@pytest.mark.parametrize(
    ("options", "message"), [(("--engines", "pc,pm"), "cannot share a run"), (("--engines", "pcs"), "'pcs' is not pc,")]
)
def test_wrong_engines_are_refused_before_the_job_runs(record, options, message):
    done = record.warptape("profile", *options, "--", "touch", "ran")
    assert (done.returncode, message in done.stderr, (record.folder / "ran").exists()) == (2, True, False)


def test_a_cupti_before_12_6_only_traces(profile):
    run = profile("launch empty sync", "--engines", "pc", mode="record", STANDIN_CUPTI_VERSION=21)
    assert (run.count("kernel"), run.count("pc_sample")) == (1, 0)
    assert "12.6 or later" in messages(run)[0]
