"""How many 32-byte sectors does a warp's load touch? It needs a GPU, and permission to read its counters."""

import pytest

WARPS = 2**20 // 32


@pytest.fixture(scope="module")
def run(warptape_run, warptape_cmake):
    return warptape_run(warptape_cmake["coalescing"], metrics=["load_requests", "load_sectors"], retries=5)


@pytest.mark.parametrize(("scope", "sectors"), [("dense", 4), ("strided", 32)])
def test_the_stride_decides_the_sectors_of_a_request(run, scope, sectors):
    launch = run.scope(f"copies/{scope}").measurement("gather")
    assert (launch.grid, launch.block) == ((4096, 1, 1), (256, 1, 1))
    assert launch["load_requests"] == WARPS
    assert launch["load_sectors"] == sectors * WARPS


def test_counts_add_up_over_a_scope(run):
    copies = run.scope("copies").measurements
    assert copies.total("load_sectors") == (4 + 32) * WARPS, copies.tree("load_sectors")
