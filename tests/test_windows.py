"""What opens and closes a trace window, and what it holds. tests/unit/test_triggers.c has the rules' finer points."""

import json
from itertools import pairwise

import pytest
from checks import kernels, pick
from harness import until

MS = 10**6
NO_WARM_UP = ["--warm-up", "0"]


def start(record, play, script, mode="watch", **how):
    """Returns once the script has printed `ready` and the stream has begun."""
    job = record.start(*play(script), mode=mode, **how)
    job.expect("ready")
    until(lambda: job.rows("tracing"), "the stream to begin")
    return job


def windows(job):
    """The reason, start and end of each window that has closed."""
    rows = job.rows("tracing")
    return [(a["reason"], a["time_ns"], b["time_ns"]) for a, b in pairwise(rows) if a["on"]]


def switches(job):
    return pick(job.rows("tracing"), "on", "reason")


def status(job):
    return json.loads(job.ctl("status", "--json").stdout)["processes"][0]


def test_a_window_by_time_is_on_the_tape_after_wait(record, play):
    job = start(record, play, "launch empty sync print ready meanwhile 5 { push step launch other sync pop }")
    assert job.ctl("trace", "--for", "200ms", "--wait").stdout.endswith(": window 1 closed\n")
    ((reason, start_ns, end_ns),) = windows(job)
    seen = kernels(job)
    assert (reason, end_ns - start_ns >= 200 * MS, set(seen)) == ("ctl", True, {("other", ("step",))})
    assert (kernels(job.finish()), job.losses) == (seen, {})


def test_a_window_by_launches_shows_an_earlier_graph(record, play):
    graph = "stream 1 capture 0 { launch empty launch other } replay 0 sync"
    burst = "wait push step replay 0 pop repeat 20 { launch empty } sync print done"
    job = start(record, play, f"{graph} print ready {burst} {burst} wait")
    for number in (1, 2):
        assert job.ctl("trace", "--launches", "4").stdout.endswith(f": window {number} opened\n")
        assert (status(job)["state"], job.ctl("trace").returncode) == ("tracing", 1)
        job.proceed()
        job.expect("done", number)
        until(lambda: status(job)["state"] == "watching", "the window to close")
    assert kernels(job.finish()) == ([("empty", ("step",)), ("other", ("step",))] + [("empty", ())] * 3) * 2
    assert job.stream.total("operation", of="kernels") == 2 + 2 * 22


def test_a_window_is_refused_inside_the_callers_own_capture_which_goes_on(record, play):
    script = "stream 1 capture 0 { launch empty trace 0 0 launch other } trace 0 0 replay 0 sync untrace"
    run = record.watch(*play(script, "play_api"))
    (refusal,) = run.printed("refused")
    assert "capturing a graph" in refusal
    assert (run.returncode, kernels(run)) == (0, [("empty", ()), ("other", ())])


def test_wait_returns_when_the_job_ends_in_the_window(record, play):
    job = start(record, play, "init print ready wait launch other sync")
    waiting = record.spawn(record.program, "ctl", job.path, "trace", "--for", "1h", "--wait")
    until(lambda: status(job)["state"] == "tracing", "the window to open")
    assert kernels(job.finish()) == [("other", ())]
    assert waiting.finish().returncode == 0, waiting.stdout


def test_a_pause_closes_the_window(record, play):
    job = start(record, play, "init print ready wait launch other sync")
    assert [job.ctl(*words.split()).returncode for words in ("trace --for 1h", "pause", "resume")] == [0] * 3
    assert kernels(job.finish()) == []
    assert switches(job)[:2] + switches(job)[-2:] == [(0, "watch"), (1, "ctl"), (0, "paused"), (0, "watch")]


def test_a_delay_and_a_schedule_open_windows_past_the_cap(record, play):
    options = ["--delay", "50ms", "--every", "1s", "--duration", "50ms", "--max-windows", "1"]
    job = start(record, play, "init print ready meanwhile 10 { launch other sync }", options=options)
    until(lambda: len(windows(job)) >= 3, "three windows")
    assert {reason for reason, _, _ in windows(job.finish())} == {"delay", "schedule: every 1.00 s"}


def test_a_slowdown_is_explained_by_the_window_it_opened(record, play):
    step = "push step launch empty sync sleep 5 {} pop".format
    script = f"repeat 20 {{ {step('')} }} print ready meanwhile 1 {{ {step('spin 100 sync')} }}"
    options = [*NO_WARM_UP, "--rule", "step > 3x for 200ms", "--launches", "4"]
    job = start(record, play, script, options=options)
    ((reason, _, _),) = until(lambda: windows(job), "a window")
    assert reason.startswith("step > 3x for 200ms: step took ")
    assert "spin" in job.finish().report()["kernels"][0]["name"]


def test_rules_keep_to_warm_up_cooldown_and_cap(record, play):
    script = "launch empty print ready meanwhile 20 { mark loss=nan }"
    common = ["--rule", "counter(loss) > 10", "--rule", "counter(loss) is nan", "--duration", "10ms"]
    cases = {
        "free": [*NO_WARM_UP, "--cooldown", "0"],
        "capped": [*NO_WARM_UP, "--cooldown", "0", "--max-windows", "1"],
        "cooling": NO_WARM_UP,
        "warming": ["--warm-up", "1h"],
    }
    jobs = {name: start(record, play, script, options=common + cases[name]) for name in reversed(cases)}
    until(lambda: len(windows(jobs["free"])) >= 2 and windows(jobs["capped"]) and windows(jobs["cooling"]), "windows")
    assert [len(windows(jobs[name].finish())) for name in ("capped", "cooling", "warming")] == [1, 1, 0]
    assert windows(jobs["free"].finish())[0][0] == "counter(loss) is nan: loss was nan"


def test_rules_on_rate_and_utilization_come_from_a_file(record, play):
    jobs = {}
    for rule in ("launch_rate < 1000", "utilization <= 100%"):
        config = record.folder / f"{len(jobs)}.conf"
        config.write_text(f"rule = step > 1h\nrule = {rule}  # why\nwarm-up = 0\nduration = 10ms\ntelemetry = 50ms\n")
        jobs[rule] = start(record, play, "launch empty sync print ready wait", options=["--config", config])
    for rule, job in jobs.items():
        assert until(lambda job=job: windows(job), "a window")[0][0].startswith(f"{rule}: ")
        job.finish()


def test_record_traces_after_a_delay_for_a_duration(record, play):
    delay_ms = 8000 if record.gpu else 500  # a real context takes a while to create
    script = "init print ready meanwhile 5 { launch other sync } launch empty sync"
    job = start(record, play, script, mode="record", options=["--delay", f"{delay_ms}ms", "--duration", "400ms"])
    ((_, start_ns, end_ns),) = until(lambda: windows(job), "tracing to end")
    assert switches(job.finish()) == [(0, "delay"), (1, "delay"), (0, "duration")]
    assert (set(kernels(job)), job.losses) == ({("other", ())}, {})
    assert min(pick(job.rows("kernel"), "start_ns")) >= int(job.stream.labels["start_ns"]) + delay_ms * MS
    assert end_ns - start_ns >= 400 * MS


def test_record_traces_so_many_launches(record, play):
    run = record(*play("repeat 5 { launch empty } repeat 50 { launch other } sync"), options=["--launches", "5"])
    assert (kernels(run), switches(run)[-1], run.losses) == ([("empty", ())] * 5, (0, "launches"), {})


def test_record_traces_each_time_a_scope_is_open(record, play):
    step = "push step launch other push eval_1 launch empty push inner launch empty pop pop launch other pop"
    run = record(*play(f"init repeat 2 {{ {step} }} sync"), options=["--scope", "eval*"])
    assert kernels(run) == [("empty", ("step", "eval_1")), ("empty", ("step", "eval_1", "inner"))] * 2
    assert (switches(run), run.losses) == ([(0, "scope")] + [(1, "scope"), (0, "scope")] * 2, {})


def test_ctl_opens_a_window_in_a_recording_that_waits(record, play):
    script = "launch other sync print ready wait launch empty launch other sync"
    job = start(record, play, script, mode="record", options=["--delay", "1h"])
    assert (status(job)["state"], job.ctl("trace", "--launches", "1").returncode) == ("waiting", 0)
    assert kernels(job.finish()) == [("empty", ())]


@pytest.mark.parametrize(
    ("mode", "flags", "env", "named"),
    [
        ("watch", ["--rule", "step > 1.5"], {}, "\n  step > 1.5\n         ^~~\n"),
        ("watch", [], {"WARPTAPE_RULE": "stpe > 2x"}, "WARPTAPE_RULE: unknown measure 'stpe'; did you mean step"),
        ("watch", ["--rule", "step > 2x"] * 17, {}, "at most 16 rules"),
        ("watch", ["--rule", "utilization < 30%", "--telemetry", "0"], {}, "--telemetry"),
        ("watch", ["--every", "10"], {}, "--every: '10' is not a duration"),
        ("watch", ["--scope", "step"], {}, "--scope"),
        ("record", ["--rule", "step > 2x"], {}, "--rule"),
        ("record", ["--duration", "2 parsecs"], {}, "2 parsecs"),
    ],
)
def test_a_mistake_is_refused_before_the_job_starts(record, mode, flags, env, named):
    done = record.warptape(mode, *flags, "--", "echo", "started", env=env)
    assert (done.returncode, done.stdout, named in done.stderr) == (2, "", True), done.stderr


def test_our_own_calls_are_not_in_a_window_that_opens_before_the_first_launch(record, play):
    job = record.start(*play("init print ready wait launch empty sync"), mode="watch")
    job.expect("ready")
    until(lambda: job.ctl("trace", "--for", "20s").returncode == 0, "the window to open")
    assert [row["function"].partition("_")[0] for row in job.finish().rows("call")] == [
        "cuLaunchKernel",
        "cuCtxSynchronize",
    ]
