"""Graphs' nodes and edges on the tape, and the events that calls name."""

import os
import signal

import pytest
from checks import pick
from harness import until

import tape

DIAMOND = "launch empty event 0 stream 2 event_wait 0 launch other stream 1 launch mangled after 2 launch empty"
MANGLED = "_ZN4demo5scaleIfLi4EEEvPT_"


def assert_kernels_join(run):
    """Each kernel is what its node was when the graph was launched."""
    launched = {row["correlation"]: row["start_ns"] for row in run.rows("call")}
    nodes = run.rows("graph_node")
    assert run.rows("kernel")
    for kernel in run.rows("kernel"):
        key, time_ns = (kernel["graph"], kernel["graph_node"]), launched[kernel["correlation"]]
        node = [row for row in nodes if (row["graph"], row["graph_node"]) == key and row["time_ns"] <= time_ns][-1]
        assert (node["name"], node["grid_x"], node["enabled"]) == (*pick([kernel["shape"]], "name", "grid_x")[0], 1)


def test_a_captured_graph(record, play):
    body = f"{DIAMOND} push tail copy pinned_in 4096 memset 1 64 pop"
    run = record(*play(f"stream 1 scratch shape 3 2 1 32 1 1 0 capture 0 {{ {body} }} replay 0 replay 0 sync"))
    nodes = run.rows("graph_node")
    assert [tape.NODE_TYPES[node["type"]] for node in nodes] == ["kernel"] * 4 + ["copy", "memset"]
    assert pick(nodes, "name") == ["empty", "other", MANGLED, "empty", None, None]
    assert pick(nodes[3:], "node", "grid_y", "block_x", "bytes", "scope") == [
        (4, 2, 32, None, ()),
        (5, None, None, 4096, ("tail",)),
        (6, None, None, 64, ("tail",)),
    ]
    edges = sorted(pick(run.rows("graph_edge"), "from_node", "to_node"))
    assert edges == [(1, 2), (1, 3), (2, 4), (3, 4), (4, 5), (5, 6)]
    assert all(node["original"] not in (0, node["graph_node"]) for node in nodes)
    assert_kernels_join(run)
    assert "cuGraphInstantiateWithFlags" not in pick(run.rows("call"), "function")


def test_child_graphs(record, play):
    children = "child { push inner node other pop child { node mangled } } child { node empty }"
    run = record(*play(f"build 0 {{ node empty {children} node other }} replay 0 sync"))
    assert pick(run.rows("graph_node"), "node", "parent", "name") == [
        *((1, 0, "empty"), (2, 0, None), (3, 0, None), (4, 0, "other")),
        *((5, 2, "other"), (6, 2, None), (7, 6, MANGLED), (8, 3, "empty")),
    ]
    assert sorted(pick(run.rows("graph_edge"), "from_node", "to_node")) == [(1, 2), (2, 3), (3, 4), (5, 6)]
    assert pick(run.rows("kernel"), "scope") == [(), ("inner",), (), (), ()]
    assert_kernels_join(run)


def test_an_update_stores_only_what_it_changed(record, play):
    same, changed = "update 0 { launch empty launch other }", "update 0 { launch empty launch mangled }"
    changes = f"{same} replay 0 {changed} replay 0 shape 5 1 1 1 1 1 0 set_kernel 0 0 other replay 0 enable 0 1 0"
    run = record(*play(f"stream 1 build 0 {{ node empty node other }} replay 0 {changes} replay 0 sync"))
    assert pick(run.rows("graph_node"), "node", "name", "enabled") == [
        *((1, "empty", 1), (2, "other", 1)),
        *((2, MANGLED, 1), (1, "other", 1), (2, MANGLED, 0)),
    ]
    assert run.count("graph_edge") == 1
    assert_kernels_join(run)


@pytest.mark.standin
def test_an_update_whose_nodes_cannot_be_paired_leaves_their_work_unknown(record, play):
    forked = "event 0 launch other stream 2 event_wait 0 launch other stream 1 after 2"
    run = record(*play(f"stream 1 capture 0 {{ launch empty launch empty }} update 0 {{ {forked} }}"))
    assert pick(run.rows("graph_node"), "name", "grid_x") == [("empty", 1)] * 2 + [(None, None)] * 2


def test_a_large_graph_comes_in_parts_and_a_later_segment_repeats_it(record, play):
    setup = "stream 1 capture 0 { repeat 2000 { launch empty } } capture 1 { launch other }"
    script = f"{setup} repeat 20000 {{ noise }} print flooded wait replay 0 sync"
    job = record.start(*play(script), options=["--max-size", "1M"])
    job.expect("flooded")
    until(lambda: any(s.segments[0].earlier + s.events > 22000 for s in job.streams), "the marks to be stored")
    job.proceed()
    segments = [segment for segment in job.finish().stream.segments if segment.rows("kernel")]
    assert segments[0].sequence > 1
    for segment in segments:
        assert pick(segment.rows("graph_node"), "node", "name") == [(node, "empty") for node in range(1, 2001)]
        assert len(segment.rows("graph_edge")) == 1999
        assert set(pick(segment.rows("kernel"), "graph_node")) <= set(pick(segment.rows("graph_node"), "graph_node"))


@pytest.mark.standin
def test_a_graph_that_does_not_fit_in_the_ring_is_left_out_whole(record, play):
    script = "stream 1 wait capture 0 { repeat 3000 { launch empty } } print built wait capture 1 { launch other }"
    job = record.start(*play(script), options=["--ring-size", "1M"])
    job.await_stream()
    writer = record.stop_writer()
    job.proceed()
    job.expect("built")
    os.kill(writer, signal.SIGCONT)
    until(lambda: job.count("call") == 3000, "the writer to catch up")
    assert pick(job.finish().rows("graph_node"), "name") == ["other"]
    assert (job.count("graph_edge"), pick(job.notes, "topic"), job.losses) == (0, ["graph"], {})


@pytest.mark.standin
def test_a_graph_that_cannot_be_read_is_noted_once_and_still_runs(record, play):
    script = "stream 1 repeat 2 { capture 0 { launch empty } replay 0 } sync"
    run = record(*play(script), env={"STANDIN_EDGES_ERROR": 1})
    assert (run.returncode, run.count("kernel"), run.count("graph_node")) == (0, 2, 0)
    assert pick(run.notes, "topic") == ["graph"]


@pytest.mark.parametrize("options", [["--all-calls"], []])
def test_calls_name_their_events_only_when_all_are_recorded(record, play, options):
    run = record(*play("stream 1 event 0 event 1 stream 2 event_wait 1 event_sync 0"), options=options)
    calls = [row for row in run.rows("call") if "Event" in row["function"] and "Create" not in row["function"]]
    if not options:
        assert pick(calls, "function", "cuda_event") == [("cuStreamWaitEvent", 0), ("cuEventSynchronize", 0)]
        return
    first, second, wait, sync = calls
    assert 0 != first["cuda_event"] == sync["cuda_event"] != second["cuda_event"] == wait["cuda_event"]
    assert None is not first["stream"] == second["stream"] != wait["stream"]
