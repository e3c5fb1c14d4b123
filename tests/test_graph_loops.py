"""CUPTI can crash a job by tracing the kernels in a graph's branches and loops. The stand-in does so at once."""

import json

import pytest
from checks import kernels, launches, only_note, pick

pytestmark = pytest.mark.standin
LOOP = {"STANDIN_LOOP": "other"}
MAKE = "stream 1 capture 0 { launch empty launch other }"
RUN = "repeat 3 { push step replay 0 pop } launch empty sync"
REMEDY = "--graphs launches"


def test_tracing_ends_as_such_a_graph_is_made(record, play):
    run = record(*play(f"launch empty sync {MAKE} {RUN}"), options=["-q"], env=LOOP)
    assert (run.returncode, kernels(run), run.count("range"), run.losses) == (0, [("empty", ())], 3, {})
    assert REMEDY in only_note(run, "graph_loops")
    assert pick(run.report()["untraced"], "reason")[0] == "cupti"


def test_whole_graphs_go_on_being_traced(record, play):
    run = record(*play(f"{MAKE} {RUN}"), options=REMEDY.split(), env=LOOP)
    assert (run.returncode, run.notes, run.count("kernel")) == (0, [], 1)
    assert pick(run.rows("graph"), "scope") == [("step",)] * 3


def test_no_later_window_opens(record, play):
    run = record(*play(f"{MAKE} {RUN}"), options=["--scope", "step"], env=LOOP)
    assert (run.returncode, kernels(run), launches(run), run.losses) == (0, [], [], {})
    assert run.count("range") == 3


def test_it_is_not_taken_for_tracing_and_can_be_paused_and_resumed(record, play):
    script = f"{MAKE} status print made wait {RUN}"
    job = record.start(*play(script, "play_api"), env=LOOP)
    job.expect("made")
    assert REMEDY in job.ctl("trace", "--for", "1s").stdout
    assert [job.ctl(verb).returncode for verb in ("pause", "resume")] == [0, 0]
    assert (job.finish().printed("status"), job.count("range")) == (["1 0"], 3)


def test_a_guest_cannot_switch_whole_graphs_off(record, play, build):
    guest = "call guest_start call guest_trace_graphs call guest_stop call guest_finalize"
    script = f"load {build}/tests/programs/libguest_linked.so {MAKE} {guest} {RUN}"
    run = record(*play(script), options=[*REMEDY.split(), "--scope", "step"], env=LOOP)
    assert (run.returncode, run.count("graph")) == (0, 3)


def test_gates_refuse_a_recording_that_it_cut_short(record, play, testing):
    steps = "launch empty sync repeat 10 { push step launch empty sync pop }"
    before, after = (record(*play(script), env=LOOP).path for script in (steps, f"{steps} {MAKE} {RUN}"))
    done = record.warptape("check", "--json", after, "--baseline", before)
    assert done.returncode == 1 and REMEDY in json.loads(done.stdout)["checks"][0]["message"]
    assert REMEDY in record.warptape("diff", before, after).stderr
    with pytest.raises(AssertionError, match="branches or loops"):
        testing.Run(after)


@pytest.mark.parametrize(
    "between", ["trace 0 0 {MAKE}", "trace 0 0 untrace {MAKE} trace 0 0"], ids=["in_a_window", "after_one"]
)
def test_a_watched_job_goes_on_logging(record, play, between):
    run = record.watch(*play(f"launch empty {between.format(MAKE=MAKE)} {RUN}", "play_api"), env=LOOP)
    assert (run.returncode, kernels(run), run.report()["watch"]["launches"]) == (0, [], 5)
    assert REMEDY in run.stderr and REMEDY in run.notes[0]["message"]
    assert "only one turn" not in run.stderr + str(run.notes)


def test_one_that_was_made_before_the_first_window_is_traced_with_a_warning(record, play):
    run = record.watch(*play(f"{MAKE} trace 0 0 {RUN} untrace", "play_api"), env=LOOP)
    assert (run.returncode, run.count("kernel")) == (0, 7)
    assert pick(run.notes, "topic") == ["graph_loops"] and "only one turn" in run.notes[0]["message"]


@pytest.mark.parametrize(
    "script",
    [
        f"listen 0 kernel 0 0 {MAKE} {RUN}",
        f"subscribe 0 listen 0 allocation 0 0 {MAKE} listen 1 kernel 0 0 {RUN}",
        f"begin first {{ }} launch empty stop {MAKE} begin second {{ }} {RUN} stop",
    ],
    ids=["listener", "later_listener", "later_recording"],
)
def test_nobody_else_has_it_traced(record, play, script):
    run = record.spawn(*play(script, "play_api"), env=LOOP).finish()
    assert run.returncode == 0 and REMEDY in run.stderr


def test_the_programs_own_profiler_runs_on_without_kernels(record, play, build):
    script = f"load {build}/tests/programs/libguest_linked.so {MAKE} call guest_start {RUN} call guest_stop"
    run = record(*play(script), env=LOOP)
    assert run.returncode == 0, run.stderr
    assert set(pick(json.loads(run.printed("guest")[0])["records"], "kind")) == {"call"}


def test_profiling_ends_too(record, play):
    run = record(*play(f"launch empty sync {MAKE} {RUN}"), mode="profile", env=LOOP)
    assert run.returncode == 0 and REMEDY in run.stderr
