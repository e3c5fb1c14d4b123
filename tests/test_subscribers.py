"""The subscribers of warptape/listen.h."""

from functools import partial

import listening
import pytest
from checks import pick
from listening import (
    ENTRY,
    EVENT,
    EXIT,
    NOT_FOUND,
    STATE,
    UNAVAILABLE,
    USAGE,
    assert_refused,
    calls,
    functions,
    records,
)

standin = pytest.mark.standin


@pytest.fixture
def listen(record, play):
    return partial(listening.listen, record, play)


def subscribed(slot, *selections):
    return f" subscribe {slot} " + " ".join(f"select {slot} {what}" for what in selections) + f" on {slot} "


@pytest.mark.parametrize("mode", [None, "record", "watch"])
@pytest.mark.parametrize("before", ["", "launch other sync"], ids=["early", "late"])
def test_a_call_comes_at_entry_and_exit_with_all_about_it(listen, mode, before):
    script = (
        subscribed(0, "cuLaunchKernel", "1:243") + "listen 1 kernel 0 0 launch empty sync alloc device 8192 bad_alloc"
    )
    run = listen(before + script, mode)
    launch, launched, allocate, allocated, _, refused = calls(run)
    assert pick([launch, launched], "domain", "id", "site", "function", "name") == [
        (1, 307, site, "cuLaunchKernel", "empty") for site in (ENTRY, EXIT)
    ]
    (kernel,) = records(run, 1)
    assert set(pick([launch, launched], "correlation", "context_id")) == {(kernel["correlation"], kernel["context"])}
    assert launch["context"]
    assert launch["scratch"] == launched["scratch"] != allocate["scratch"]
    assert (allocate["bytesize"], "result" in allocate, allocated["result"], refused["result"]) == (8192, False, 0, 2)
    assert "name" not in allocate
    if mode == "record":
        assert "cuLaunchKernel" in pick(run.rows("call"), "function")


def test_each_gets_its_own_selection_while_it_is_enabled(listen):
    work = " launch empty memset 0 64 sync "
    run = listen(
        f"scratch subscribe 0 select 0 cuLaunchKernel {work} on 0 {subscribed(1, 'preset:1', 'preset:2', 'preset:3')} "
        f"{work} off 0 select 1 -cuMemset* select 1 -preset:3 {work} on 0 destroy 1 subscribe 1 on 1 {work}"
    )
    assert functions(run, 0) == ["cuLaunchKernel"] * 2
    assert functions(run, 1) == ["cuLaunchKernel", "cuMemsetD8Async", "cuCtxSynchronize", "cuLaunchKernel"]


def test_a_whole_domain_has_the_programs_calls_and_none_of_ours(listen):
    script = f"init {subscribed(0, '1:0', '-cuCtxSynchronize')} listen 1 kernel 0 1000 query launch empty sync"
    run = listen(script + " await 1 1 destroy 1 destroy 0", "record")
    assert functions(run) == ["cuMemGetInfo_v2", "cuLaunchKernel"]
    assert "cuMemGetInfo_v2" not in pick(run.rows("call"), "function")


@standin
def test_a_runtime_call_surrounds_its_driver_call(listen):
    run = listen("init" + subscribed(0, "preset:1") + subscribed(1, "preset:4") + "runtime_launch")
    assert pick(calls(run), "domain", "site") == [(2, ENTRY), (1, ENTRY), (1, EXIT), (2, EXIT)]
    assert pick(calls(run), "scratch") == [calls(run)[i]["scratch"] for i in (0, 1, 1, 0)]
    assert len(set(pick(calls(run), "correlation"))) == 1
    assert pick(calls(run, 1), "id", "function") == [(211, "cudaLaunchKernel")] * 2


def test_resources_and_synchronization(listen):
    script = "init" + subscribed(0, "3:0") + subscribed(1, "4:0") + "context stream 1 launch empty stream_sync sync "
    run = listen(script + "off 1 destroy_stream 1 destroy_context destroy 0")
    stream, context = calls(run, 1)
    assert pick([stream, context], "site", "function") == [
        (EVENT, "stream_synchronized"),
        (EVENT, "context_synchronized"),
    ]
    own = [row for row in calls(run) if row["function"].startswith("context") or row["stream"] == stream["stream"]]
    assert pick(own, "id")[-4:] == [1, 3, 4, 2]
    assert set(pick([*own[-4:], stream], "context", "context_id")) == {(context["context"], context["context_id"])}
    assert all(row["cubinSize"] for row in calls(run) if row["function"] == "module_loaded")


@pytest.mark.parametrize("mode", [None, "record"])
def test_nvtx_needs_no_gpu(listen, mode):
    script = subscribed(0, "5:0") + subscribed(1, "nvtxRangePop") + "push outer text wide mark é pop "
    script += "text ascii start 0 a start 1 b end 0 end 1 name_thread main domain lib text registered push inner pop"
    run = listen(script, mode, program="play_api_unlinked", standins=())
    seen = [(row["function"], row.get("name"), row.get("nvtx_domain")) for row in calls(run, site=ENTRY)]
    assert seen[:3] == [("nvtxRangePushA", "outer", None), ("nvtxMarkW", "é", None), ("nvtxRangePop", None, None)]
    assert seen[-2:] == [("nvtxDomainRangePushEx", "inner", "lib"), ("nvtxDomainRangePop", None, "lib")]
    assert {("nvtxNameOsThreadA", "main", None), ("nvtxDomainCreateA", "lib", None)} < set(seen)
    assert pick(calls(run), "site") == [ENTRY, EXIT] * len(seen)
    assert pick(calls(run)[:1], "id", "message") == [(8, "outer")]
    a, b, *ended = (row["range"] for row in calls(run, site=EXIT) if "range" in row)
    assert (ended, a != b) == ([a, b], True)
    assert functions(run, 1) == ["nvtxRangePop"]
    assert not mode or run.count("range") == 4


def test_a_range_can_switch_a_listener(listen):
    script = "init listen 0 0 0 0" + subscribed(1, "nvtxRangePush*") + subscribed(2, "nvtxRangePop")
    script += "once 1 { kinds 0 kernel } once 2 { kinds 0 0 } launch other push a launch empty pop launch other sync"
    assert listening.names(listen(script)) == ["empty"]


def test_a_callback_may_change_and_destroy(listen):
    inside = "mark unseen deliver 2 kinds 2 0 counts 2 destroy 2 destroy 0" + subscribed(1, "cuLaunchKernel")
    script = "init listen 2 kernel 0 0" + subscribed(0, "cuLaunchKernel", "5:0")
    run = listen(script + f"once 0 {{ {inside} }} launch empty launch other sync", refusals=2)
    assert_refused(run, (STATE, "wt_listener_flush"), (STATE, "wt_listener_set_kinds"))
    assert pick(calls(run), "site") == [ENTRY]
    assert pick(calls(run, 1), "site", "name") == [(ENTRY, "other"), (EXIT, "other")]


def test_destroy_waits_for_callbacks_on_other_threads(listen):
    script = "init" + subscribed(0, "cuLaunchKernel") + "quiet 0 once 0 { sleep 100 on 0 print returning } "
    run = listen(script + "thread { launch empty launch empty } await 0 1 destroy 0 print gone join")
    assert run.stdout.split() == ["returning", "gone"]


def test_exit_waits_only_once_for_a_callback_that_is_stuck(listen):
    """Each of the earlier ones has left an exit handler, and a second for each would outlast the test's patience."""
    script = "repeat 600 { subscribe 0 destroy 0 }" + subscribed(0, "nvtxMarkA") + "quiet 0 once 0 { sleep 900000 } "
    assert listen(script + "thread { mark m } await 0 1 print leaving exit 0").stdout.split() == ["leaving"]


def test_they_come_and_go_while_threads_call(listen):
    launch = "thread { repeat 60 { repeat 50 { launch empty mark m } sync sleep 1 } }"
    churn = f"repeat 30 {{ {subscribed(0, 'preset:5', '5:0')} sleep 1 destroy 0 }}"
    run = listen(f"quiet 0 always 0 {{ sleep 0 }} init {launch} {launch} {churn} join", "record")
    assert len(set(pick(run.rows("kernel"), "correlation"))) == 6000


def test_a_forked_child_has_only_its_own(listen):
    child = "mark child on 0 destroy 0" + subscribed(1, "nvtxMarkA") + "mark own"
    run = listen(subscribed(0, "nvtxMarkA") + f"fork {{ {child} }} join mark parent", refusals=1)
    assert_refused(run, (STATE, "fork"))
    assert [pick(calls(run, slot, ENTRY), "name") for slot in (0, 1)] == [["parent"], ["own"]]


def test_names_have_cuptis_numbers(listen):
    known = {"cudaMalloc": "2:20", "cudaMemcpyAsync": "2:41", "cudaLaunchKernel_v7000": "2:211", "cuMemAlloc": "1:243"}
    known |= {"cuLaunchKernel": "1:307", "cuLaunchKernel_ptsz": "1:442", "module_loaded": "3:6", "nvtxRangePop": "5:11"}
    assert listen(" ".join(f"find {name}" for name in known)).printed("found") == list(known.values())


def test_a_name_covers_its_versions(listen):
    script = "init" + subscribed(0, "cuLaunchKernel", "cuMemGetInfo") + "launch empty query"
    assert functions(listen(script)) == ["cuLaunchKernel", "cuMemGetInfo_v2"]


def test_wrong_arguments_are_named(listen):
    many = " ".join(f"subscribe {slot}" for slot in range(17))
    wrong = "find cudaMaloc select 0 cudaMaloc select 0 6:0 select 0 1:5000 select 0 5:44 select 0 preset:9 on 16"
    assert_refused(
        listen(f"{many} {wrong}", refusals=8),
        (STATE, "16"),
        *[(NOT_FOUND, "cudaMaloc")] * 2,
        *[(USAGE, part) for part in ("domain 6", "id 5000", "id 44", "preset 9", "subscriber is")],
    )


@standin
def test_what_cannot_be_had_is_refused(listen):
    script = subscribed(0, "preset:1") + subscribed(1, "5:0") + subscribed(2) + "select 2 cudaMalloc"
    run = listen(
        script, program="play_api_unlinked", standins=(), env={"NVTX_INJECTION64_PATH": "/opt/x.so"}, refusals=3
    )
    assert_refused(run, (UNAVAILABLE, "driver"), (UNAVAILABLE, "/opt/x.so"), (UNAVAILABLE, "driver"))
