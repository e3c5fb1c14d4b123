"""Graphs' nodes and edges from the real driver, and whether its work joins to them."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from gpu_checks import built

CHAINS = {
    "chain": ["first", "second"],
    "updated": ["first", "third"],
    "set_kernel": ["other", "third"],
    "nested": ["first", "second", "third", "fourth"],
    "set_child": ["first", "other", "third", "fourth"],
    "cloned": ["first", "second", "third", "fourth"],
}


@pytest.fixture(scope="module", params=[True, False], ids=["all_calls", "plain"])
def run(request, testing, build, tmp_path_factory):
    program = built(build, "tests/gpu/graphs")
    run = testing.run(program, directory=tmp_path_factory.mktemp("graphs"), all_calls=request.param, partial=True)
    if keep := os.environ.get("WARPTAPE_TEST_KEEP"):
        shutil.copytree(run.tape.path, Path(keep, f"graph-forms-{request.param}"), dirs_exist_ok=True)
    return run


@pytest.fixture(autouse=True)
def show_the_ids(run):
    for table, columns in ("graph_node", "node parent original type short_name"), ("kernel", "short_name scope"):
        for row in run.tape[table]:
            print(table, row["graph"], hex(row["graph_node"] or 0), *(row[column] for column in columns.split()))


def test_nothing_is_missing(run):
    assert (run.flaws, run.stderr) == ([], "")
    assert len(run.graphs) == 5


@pytest.mark.parametrize("scene", CHAINS)
def test_nodes_and_edges(run, scene):
    graph, names = run.scope(scene).graph().flat(), CHAINS[scene]
    graph.nodes.assert_exactly(*names)
    graph.assert_edges(itertools.pairwise(names))


@pytest.mark.parametrize("scene", [*CHAINS, "mixed", "set_copy", "disabled", "overlap"])
def test_each_kernel_joins_to_its_node(run, scene):
    scope = run.scope(scene)
    nodes = scope.graph().flat().nodes.where("kernel", enabled=True)
    joined = [node.work.one(node.short_name, grid=node.grid, block=node.block) for node in nodes]
    assert joined and set(joined) == set(scope.kernels)


def test_copies_memsets_and_empty_nodes(run):
    graph = run.scope("mixed").graph()
    graph.assert_edges(
        [("memset", "copy"), ("memset", "first"), ("copy", "empty"), ("first", "empty"), ("empty", "second")]
    )
    assert (graph.node("memset").bytes, graph.node("copy").bytes) == (256, 128)
    assert run.scope("set_copy").graph().node("copy").bytes == 64


def test_a_disabled_node_does_not_run(run):
    graph = run.scope("disabled").graph()
    assert graph.nodes.values("enabled") == [True, False]
    assert not graph.node("third").work


def test_allocations_and_programmatic_edges(run):
    graph = run.scope("overlap").graph()
    graph.assert_edges([("allocate", "first"), ("first", "second"), ("second", "free")])
    assert graph.node("allocate").bytes == 4096
    overlaps = all(row["compute_major"] >= 9 for row in run.tape["device"])
    assert graph.programmatic_edges == ([(graph.node("first"), graph.node("second"))] if overlaps else [])
