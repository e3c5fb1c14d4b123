"""The listeners of warptape/listen.h."""

import json
import math
from functools import partial

import listening
import pytest
from checks import kernels, pick
from listening import HOUR_US, STATE, UNAVAILABLE, USAGE, assert_refused, batches, counts, names, records

standin = pytest.mark.standin
EVERY_MODE = pytest.mark.parametrize("mode", [None, "record", "watch"])
BEFORE_OR_AFTER = pytest.mark.parametrize("before", ["", "launch other sync"], ids=["early", "late"])
PINNED, DEVICE = 2, 3


@pytest.fixture
def listen(record, play):
    return partial(listening.listen, record, play)


@EVERY_MODE
@BEFORE_OR_AFTER
def test_it_gets_the_work_from_its_creation_on(listen, record, mode, before):
    run = listen(f"{before} listen 0 kernel 0 0 repeat 5 {{ launch empty }} sync deliver 0 counts 0 destroy 0", mode)
    assert names(run) == ["empty"] * 5
    assert pick(counts(run), "kinds", "delivered", "untimed", "dropped", "lost") == [(1, 5, 0, 0, 0)]
    if mode == "record":
        assert len(kernels(run)) == 5 + bool(before)
    if not mode:
        assert (run.stderr, sorted(path.name for path in record.folder.iterdir())) == ("", ["logs", "rings"])


def test_kernels_are_those_of_the_tape_with_their_occupancy(listen):
    script = "listen 0 kernel 0 0 shape 4 3 2 32 2 1 40000 launch empty shape 1 1 1 1 1 1 0 "
    run = listen(script + "stream 1 capture 0 { launch other } replay 0 sync destroy 0", "record")
    plain, node = records(run)
    shared = ("start_ns", "duration_ns", "device", "context", "stream", "correlation")
    assert pick([plain, node], *shared) == pick(sorted(run.rows("kernel"), key=lambda row: row["correlation"]), *shared)
    assert pick([plain], "grid", "block", "threads", "dynamic_shared_bytes") == [([4, 3, 2], [32, 2, 1], 1536, 40000)]
    assert plain["shared_bytes"] == plain["static_shared_bytes"] + 40000
    assert plain["end_ns"] == plain["start_ns"] + plain["duration_ns"]
    # Shared memory leaves room for five blocks of two warps, among 64.
    if run.rows("device")[0]["shared_bytes_per_sm"] == 233472:
        assert plain["occupancy"] == 10 / 64
    assert ("graph" in plain, "graph" in node, "graph_node" in node) == (False, True, True)


@standin
def test_kernels_alone_do_not_make_cupti_leak_on_graphs(listen):
    script = "scratch listen 0 kernel 0 0 stream 1 capture 0 { memset 7 512 launch other } replay 0 sync destroy 0"
    run = listen(script, env={"STANDIN_REFUSE_LEAK": 1})
    assert pick(records(run), "kind") == ["kernel"]


def test_copies_memsets_and_allocations(listen):
    script = "scratch listen 0 copy,memset,allocation 0 0 copy pinned_in 65536 copy pinned_out 4096 memset 7 512 "
    run = listen(script + "sync alloc device 1048576 free launch empty sync destroy 0")
    copies = records(run, kind="copy")
    assert pick(copies, "bytes", "direction", "from_memory", "to_memory") == [
        (65536, 1, PINNED, DEVICE),
        (4096, 2, DEVICE, PINNED),
    ]
    assert math.isclose(copies[0]["gb_per_second"], 65536 / copies[0]["duration_ns"])
    assert pick(records(run, kind="memset"), "bytes", "value") == [(512, 7)]
    allocations = [row for row in records(run, kind="allocation") if not row["variable"]]
    assert pick(allocations, "freed", "bytes", "memory", "device") == [(0, 1 << 20, DEVICE, 0), (1, 1 << 20, DEVICE, 0)]
    assert "duration_ns" not in allocations[0]
    assert not names(run)


@standin
def test_a_peer_copy_is_a_copy(listen):
    run = listen("listen 0 copy 0 0 copy_to 1 4096 sync destroy 0", env={"STANDIN_DEVICES": 2})
    assert pick(records(run), "kind", "direction", "from_device", "to_device") == [("copy", 5, 0, 1)]


def test_each_sort_of_wait(listen):
    script = "stream 2 stream 1 listen 0 sync,kernel 0 0 spin 20 event 0 stream 2 event_wait 0 "
    run = listen(script + "event_sync 0 stream 1 stream_sync sync destroy 0")
    waits, (kernel,) = records(run, kind="sync"), records(run, kind="kernel")
    assert pick(waits, "wait") == [4, 3, 2, 1]
    assert [("stream" in row, "event" in row) for row in waits] == [(1, 1), (0, 1), (1, 0), (0, 0)]
    assert waits[2]["stream"] == kernel["stream"] != waits[0]["stream"]
    assert set(pick(waits, "device", "context")) == {(0, kernel["context"])}


def test_streams_and_contexts_come_and_go(listen):
    script = "init listen 0 stream,context,kernel 0 0 context stream 1 launch empty sync destroy_stream 1 "
    run = listen(script + "destroy_context destroy 0")
    (kernel,) = records(run, kind="kernel")
    assert pick(records(run, kind="context"), "destroyed", "device", "context") == [
        (destroyed, 0, kernel["context"]) for destroyed in (0, 1)
    ]
    own = [row for row in records(run, kind="stream") if row.get("stream") == kernel["stream"]]
    assert pick(own, "destroyed", "device", "context") == [(destroyed, 0, kernel["context"]) for destroyed in (0, 1)]


@pytest.mark.alone
@EVERY_MODE
def test_unified_memory(listen, mode):
    run = listen("listen 0 unified 0 0 alloc managed 1048576 touch sync sleep 50 free destroy 0", mode)
    assert {(0, 1), (1, 0)} <= set(pick(records(run), "fault", "direction"))
    assert all(("bytes" in row) != row["fault"] for row in records(run))
    assert not mode or not run.count("unified")


@EVERY_MODE
def test_several_get_only_what_they_asked_for_when_they_did(listen, mode):
    run = listen(
        "scratch listen 0 kernel 0 0 launch empty listen 1 kernel,memset 0 0 listen 2 sync,allocation 0 0 "
        "launch other memset 1 64 sync kinds 1 0 kinds 2 0 listen 3 sync,allocation 0 0 counts 1 "
        "launch empty memset 2 64 sync alloc device 4096 destroy 3 "
        "kinds 1 memset destroy 0 launch other memset 3 64 sync destroy 1 destroy 2",
        mode,
    )
    assert (names(run, 0), pick(records(run, 0), "kind")) == (["empty", "other", "empty"], ["kernel"] * 3)
    assert (names(run, 1), pick(records(run, 1, "memset"), "value")) == (["other"], [1, 3])
    assert pick(counts(run, 1), "kinds") == [0]
    assert [pick([row for row in records(run, slot) if not row.get("variable")], "kind") for slot in (2, 3)] == [
        ["sync"],
        ["sync", "allocation"],
    ]
    assert not mode or run.count("kernel") == (4 if mode == "record" else 0)


def test_a_new_listener_gets_nothing_of_the_last_one(listen):
    run = listen("listen 0 kernel 0 0 spin 100 destroy 0 listen 1 kernel 0 0 launch other sync destroy 1")
    assert names(run, 1) == ["other"]


def test_recordings_come_and_go_beside_it(listen, record):
    script = "listen 0 kernel 0 0 launch empty begin one { } launch other sync stop launch empty sync destroy 0 "
    run = listen(script + "begin two { } listen 1 kernel 0 0 launch other destroy 1 launch empty sync stop")
    assert names(run) == ["empty", "other", "empty"]
    for name, expected in (("one", ["other"]), ("two", ["other", "empty"])):
        run.path = record.folder / name
        assert [kernel for kernel, _ in kernels(run)] == expected


@EVERY_MODE
def test_beside_the_programs_own_profiler(listen, build, mode):
    run = listen(
        f"load {build}/tests/programs/libguest_linked.so listen 0 kernel,sync 0 0 subscribe 1 select 1 cuLaunchKernel "
        "on 1 launch other call guest_start launch empty sync call guest_stop launch other sync destroy 0",
        mode,
    )
    assert (names(run), len(listening.functions(run, 1))) == (["other", "empty", "other"], 3)
    guest = json.loads(run.expect("guest"))
    assert [row["name"] for row in guest["records"] if row["kind"] != "call"] == ["empty"]
    assert guest["launch_callbacks"] == 1


def test_each_has_its_own_batches(listen):
    run = listen(
        f"listen 0 kernel 4096 {HOUR_US} listen 1 kernel 0 {HOUR_US} listen 2 kernel 0 2000 quiet 0 quiet 1 quiet 2 "
        "repeat 100 { launch empty } sync await 2 100 await 0 80 counts 1 deliver 0 deliver 1 "
        "buffering 1 0 1000 launch empty sync await 1 101"
    )
    assert 15 <= batches(run)[0] <= 25
    assert batches(run)[:4] == [batches(run)[0]] * 4
    assert pick(counts(run, 1), "delivered", "buffer_bytes") == [(0, 512 << 10)]
    assert batches(run, 1) == [100, 1]


@standin
@pytest.mark.parametrize(("mode", "large"), [(None, 2 << 20), ("record", 512 << 10)])
def test_cupti_gets_the_smallest_buffer(listen, mode, large):
    work = "launch empty sync deliver 0"
    script = f"listen 0 kernel {2 << 20} 0 {work} listen 1 0 8192 0 {work} destroy 1 {work} destroy 0"
    sizes = [int(size) for size in listen(script, mode, env={"STANDIN_PRINT_BUFFERS": 1}).printed("buffer")]
    assert [size for size, last in zip(sizes, [0, *sizes], strict=False) if size != last] == [large, 8192, large]


def test_a_running_kernel_holds_up_neither_a_flush_nor_what_came_before(listen):
    run = listen("listen 0 kernel 0 0 launch empty sync spin 3000 deliver 0 _exit 0")
    assert names(run) == ["empty"]


@standin
def test_what_cupti_spoils_is_counted(listen):
    env = {"STANDIN_DROP_EVERY": 10, "STANDIN_ZERO_TIME_EVERY": 7, "STANDIN_REVERSE_TIME_EVERY": 11}
    run = listen("listen 0 kernel 0 0 repeat 30 { launch empty } sync deliver 0 counts 0", env=env)
    assert pick(counts(run), "delivered", "untimed", "lost") == [(27, 6, 3)]
    assert sum(not {"start_ns", "end_ns", "duration_ns"} & set(row) for row in records(run)) == 6


def test_one_that_is_stuck_loses_its_own_records_and_nobody_elses(record, play, without_sanitizers):
    script = "listen 0 kernel 0 0 listen 1 kernel 0 0 quiet 0 quiet 1 once 0 { wait } launch empty sync await 0 1 "
    script += "repeat 270000 { launch empty } sync deliver 1 counts 1 deliver 0 counts 0"
    run = record.spawn(*play(script, "play_api"))
    run.expect("counts1")
    run.finish()
    ((delivered, dropped),) = pick(counts(run), "delivered", "dropped")
    assert (delivered + dropped, dropped > 0) == (270001, True)
    assert pick(counts(run, 1), "delivered", "dropped") == [(270001, 0)]


@BEFORE_OR_AFTER
def test_exit_delivers_the_rest(listen, before):
    assert names(listen(f"{before} listen 0 kernel 0 {HOUR_US} launch empty sync")) == ["empty"]


def test_exit_delivers_the_rest_after_the_programs_own_profiler(listen, build):
    script = f"init listen 0 kernel 0 {HOUR_US} load {build}/tests/programs/libguest_linked.so "
    assert names(listen(script + "call guest_start call guest_stop launch empty sync")) == ["empty"]


def test_receive_may_destroy_its_listener_or_exit(listen):
    script = "listen 0 kernel 0 1000 once 0 { kinds 0 kernel,copy deliver 0 destroy 0 } launch empty sync await 0 1 "
    script += "listen 1 kernel 0 1000 once 1 { exit 0 } launch other sync sleep 20000 exit 1"
    run = listen(script, refusals=1)
    assert_refused(run, (STATE, "from `receive`"))
    assert names(run, 1) == ["other"]


def test_destroy_waits_for_receive(listen):
    script = "listen 0 kernel 0 1000 once 0 { sleep 100 print returning } launch empty sync await 0 1 "
    assert listen(script + "destroy 0 print gone").stdout.split()[-2:] == ["returning", "gone"]


def test_they_come_and_go_while_threads_launch(listen):
    churn = "repeat 12 { listen 1 kernel,sync,stream 4096 1000 sleep 1 kinds 1 copy destroy 1 }"
    launch = "thread { repeat 40 { repeat 50 { launch empty } sync sleep 1 } }"
    run = listen(f"quiet 0 quiet 1 init listen 0 kernel 0 0 {launch} {launch} {churn} join destroy 0", "record")
    assert sum(batches(run)) == run.count("kernel") == 4000


def test_a_forked_child_leaves_the_parents_alone(listen):
    child = "kinds 0 copy listen 1 kernel 0 0 destroy 0"
    run = listen(f"listen 0 kernel 0 {HOUR_US} launch empty sync fork {{ {child} }} join launch other sync", refusals=2)
    assert_refused(run, (STATE, "fork"), (UNAVAILABLE, "forked"))
    assert names(run) == ["empty", "other"]


def test_a_child_that_was_forked_before_cuda_can_listen(listen):
    run = listen("listen 0 kernel 0 0 fork { listen 1 kernel 0 0 launch other sync } join launch empty sync")
    assert (names(run), names(run, 1)) == (["empty"], ["other"])


@standin
def test_without_a_gpu_it_can_be_created_but_not_started(listen):
    script = "listen 0 kernel 0 0 listen 1 0 0 0 kinds 1 kernel counts 1 deliver 1 destroy 1"
    run = listen(script, program="play_api_unlinked", standins=(), refusals=2)
    assert_refused(run, (UNAVAILABLE, "driver"), (UNAVAILABLE, "driver"))
    assert pick(counts(run, 1), "kinds") == [0]


@standin
@pytest.mark.parametrize("variable", ["STANDIN_SUBSCRIBE_ERROR", "STANDIN_ENABLE_ERROR"])
def test_a_refusal_as_cuda_starts_reaches_the_next_flush(listen, variable):
    run = listen("listen 0 kernel 0 0 launch empty sync deliver 0 listen 1 copy 0 0", env={variable: 35}, refusals=2)
    assert_refused(run, (UNAVAILABLE, "PRIVILEGES"), (UNAVAILABLE, "PRIVILEGES"))
    assert "PRIVILEGES" in run.stderr


def test_wrong_arguments_are_named(listen):
    many = " ".join(f"listen {slot} 0 0 0" for slot in range(17))
    run = listen(
        f"listen 0 256 0 0 listen 0 0 100 0 listen 0 0 0 1 {many} destroy 3 listen 3 0 0 0 misuse", refusals=11
    )
    wrong = [(USAGE, name) for name in ("kinds", "buffer_bytes", "flush_period_ns")]
    missing = [(USAGE, name) for name in ("options is", "options->receive", "size", "listener is")]
    assert_refused(run, *wrong, (STATE, "16"), *missing, (4, "upgrade"), (USAGE, "subscriber is"), (USAGE, "name is"))


def test_the_example_profiles_a_program_that_knows_nothing_of_it(record, play, build, without_sanitizers):
    script = "shape 1 1 1 32 1 1 0 repeat 3 { launch empty } spin 20 sync fork { } join"
    run = record.spawn(*play(script), env={"LD_PRELOAD": build / "examples/liblisten.so"}).finish()
    _, longest, other, total = (line.split() for line in run.stderr.splitlines())
    assert (float(longest[0]) >= 19, longest[1], other[1], other[3]) == (True, "1", "3", "empty")
    assert other[2] != "nan%"
    assert total[:6] == ["4", "kernels,", "0", "missed;", "1", "waits"]
