"""Beside a profiler that the program starts itself, as torch.profiler: both get a whole trace."""

import json

import pytest
from checks import kernels, only_note, pick

TICKS_PER_NS = 3
# Allows for CUPTI's estimate of the GPU's clock. The wrong clock would be off by years.
SLACK_TICKS = 50_000_000 * TICKS_PER_NS


@pytest.fixture(params=["linked", "dlsym"])
def load(request, build):
    return f"load {build}/tests/programs/libguest_{request.param}.so"


def session(body):
    return f"call guest_start {body} sync call guest_stop"


def traces(run):
    assert run.returncode == 0, run.stderr
    return [json.loads(text) for text in run.printed("guest")]


def of_kind(trace, kind):
    return sorted((row for row in trace["records"] if row["kind"] == kind), key=lambda row: row["start"])


def assert_whole(trace, names, copies=0, launches=None):
    assert set(pick(trace["records"], "kind")) <= {"kernel", "copy", "call"}
    assert pick(of_kind(trace, "kernel"), "name") == names
    assert len(of_kind(trace, "copy")) == copies
    launches = len(names) if launches is None else launches
    assert pick(of_kind(trace, "call"), "name").count("cuLaunchKernel") == trace["launch_callbacks"] == launches
    assert set(pick(of_kind(trace, "kernel"), "correlation")) <= set(pick(of_kind(trace, "call"), "correlation"))
    assert pick([trace], "held_buffers", "foreign_buffers", "other_callbacks") == [(0, 0, 0)]
    # Just after cuInit, the recorder's own thread asks about the devices. Those calls can straddle a session's edge.
    for row in (row for row in trace["records"] if not row["name"].startswith("cuDevice")):
        assert trace["start"] - SLACK_TICKS < row["start"] <= row["end"] < trace["end"] + SLACK_TICKS, row


def test_the_guest_works_without_warptape(record, play, load):
    script = f"{load} scratch launch other sync {session('launch empty copy pinned_in 64 memset 0 64')}"
    (trace,) = traces(record.spawn(*play(script)).finish())
    assert_whole(trace, ["empty"], copies=1)


@pytest.mark.parametrize("order", ["{load} init", "init {load}"], ids=["loaded_first", "loaded_later"])
def test_both_traces_are_whole_over_several_sessions(record, play, load, order):
    first = session("repeat 500 { launch empty } copy pinned_in 64 memset 0 64 alloc device 4096 free")
    between = "launch other copy pinned_in 32 sync"
    script = f"scratch push all {between} {first} {between} {session('')} {session('launch mangled')} {between} pop"
    run = record(*play(f"{order.format(load=load)} {script}"))
    busy, idle, brief = traces(run)
    assert_whole(busy, ["empty"] * 500, copies=1)
    assert_whole(idle, [])
    assert_whole(brief, ["_ZN4demo5scaleIfLi4EEEvPT_"])
    names = ["other", *["empty"] * 500, "other", "_ZN4demo5scaleIfLi4EEEvPT_", "other"]
    assert kernels(run) == [(name, ("all",)) for name in names]
    assert pick(run.rows("copy"), "bytes") == [32, 64, 32, 32]
    assert (run.count("memset"), run.losses, run.notes) == (1, {}, [])
    assert pick(run.rows("tracing"), "on") == [1]


def test_each_side_keeps_its_own_clock(record, play, load):
    run = record(*play(f"{load} init push all {session('spin 200')} spin 200 sync pop"))
    ((theirs,),) = (of_kind(trace, "kernel") for trace in traces(run))
    ours, (around,) = run.rows("kernel"), run.rows("range")
    assert theirs["end"] - theirs["start"] == pytest.approx(TICKS_PER_NS * ours[0]["duration_ns"], rel=0.05)
    assert sum(pick(ours, "duration_ns")) <= around["duration_ns"] * 1.01
    assert [abs(row["start_ns"] - around["start_ns"]) < around["duration_ns"] for row in ours] == [True, True]


def test_finalize_does_not_end_the_recording(record, play, load):
    again = f"{session('launch empty')} call guest_finalize launch other sync"
    run = record(*play(f"{load} init repeat 2 {{ {again} }}"))
    first, second = traces(run)
    assert_whole(first, ["empty"])
    assert_whole(second, ["empty"])
    assert kernels(run) == [("empty", ()), ("other", ())] * 2


@pytest.mark.parametrize(("graphs", "names"), [("nodes", ["empty", "other"] * 2), ("launches", [])])
def test_the_guest_sees_graph_nodes_when_warptape_does(record, play, load, graphs, names):
    script = f"{load} stream 1 capture 0 {{ launch empty launch other }} {session('replay 0 replay 0')} replay 0 sync"
    run = record(*play(script), options=["--graphs", graphs])
    (trace,) = traces(run)
    assert_whole(trace, names, launches=0)
    assert (run.count("kernel"), run.count("graph")) == ((6, 0) if names else (0, 3))


def test_the_guest_traces_outside_the_profiler_range(record, play, load):
    inside = "launch other sync profile { launch empty sync } launch other"
    script = f"{load} init {session(inside)} launch other sync profile {{ launch empty sync }}"
    run = record(*play(script), options=["--profiler-range"])
    (trace,) = traces(run)
    assert_whole(trace, ["other", "empty", "other"])
    assert (kernels(run), run.losses) == ([("empty", ())] * 2, {})


def test_sessions_beside_launching_threads(record, play, load):
    threads = "thread { stream 1 repeat 2000 { launch empty } } thread { stream 2 repeat 2000 { launch empty } } join"
    run = record(*play(f"{load} init {session(threads)}"))
    (trace,) = traces(run)
    assert_whole(trace, ["empty"] * 4000)
    assert (run.count("kernel"), run.losses) == (4000, {})


def test_the_program_may_exit_in_mid_session(record, play, load):
    run = record(*play(f"{load} launch other call guest_start repeat 100 {{ launch empty }} sync"))
    assert (run.returncode, run.count("kernel"), run.losses) == (0, 101, {})


def test_warptape_stands_aside_for_a_guest_that_subscribed_first(record, play, load):
    run = record(*play(f"{load} call guest_subscribe init {session('launch empty')}"), options=["-q"])
    (trace,) = traces(run)
    assert_whole(trace, ["empty"])
    only_note(run, "other_profiler")
    assert run.count("kernel") == 0


@pytest.mark.standin
@pytest.mark.parametrize(("cupti", "answer"), [("cupti", "accepted"), ("cupti_later", "refused")])
def test_a_guest_is_kept_from_the_switches_of_a_later_cupti(record, play, load, cupti, answer):
    run = record(*play(f"{load} init call guest_subscribe_v2 {session('launch empty')}"), standins=("cuda", cupti))
    (trace,) = traces(run)
    assert_whole(trace, ["empty"])
    assert (run.printed("subscribe_v2"), kernels(run), run.losses) == ([answer], [("empty", ())], {})


def test_a_guest_that_traces_whole_graphs_leaves_us_those_and_a_note(record, play, load):
    script = f"{load} init call guest_trace_graphs stream 1 capture 0 {{ launch empty }} repeat 5 {{ replay 0 }} sync"
    run = record(*play(script), options=["-q"])
    assert (run.count("kernel"), run.count("graph"), run.losses) == (0, 5, {})
    assert "graphs" in only_note(run, "other_profiler")
