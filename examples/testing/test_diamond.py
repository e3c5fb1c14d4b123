"""Do four kernels on two streams form a diamond? Without a GPU, the tests that run the program are skipped."""

import pytest

DIAMOND = [("top", "left"), ("top", "right"), ("left", "bottom"), ("right", "bottom")]


@pytest.fixture(scope="module")
def run(warptape_run, warptape_cmake):
    return warptape_run(warptape_cmake["diamond"])


def test_it_is_built_with_ptx_for_later_gpus(warptape_cmake):
    target = warptape_cmake["diamond"]
    assert target.file.name == "diamond"
    assert target.virtual_architectures


def test_events_order_the_kernels_as_a_diamond(run):
    assert run.stdout == "6\n"
    streams = run.scope("diamond/streams")
    streams.dependencies().only("kernel").assert_edges(DIAMOND)
    top, left, right, bottom = streams.kernels.assert_exactly("top", "left", "right", "bottom")
    assert top.stream == left.stream == bottom.stream != right.stream


def test_the_second_stream_is_forked_and_joined(run):
    launch, link = "cudaLaunchKernel", ("cudaEventRecord", "cudaStreamWaitEvent")
    run.scope("diamond/streams").calls.assert_adjacent(launch, *link, launch, launch, *link, launch)


def test_the_host_waits_once_for_four_bytes(run):
    streams = run.scope("diamond/streams")
    copy = streams.copies.one(direction="to_host", bytes=4)
    assert copy.call.function == "cudaMemcpyAsync"
    assert streams.synchronizations.one(type="stream").stream == copy.stream
    streams.allocations.assert_none()


def test_the_capture_is_a_diamond_too(run):
    graph = run.scope("diamond/graph").graph()
    graph.assert_edges(DIAMOND)
    for node in graph.nodes:
        node.work.assert_count(2, node.short_name)
