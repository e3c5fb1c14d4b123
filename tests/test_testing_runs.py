"""warptape.testing: assertions on a run, and what their failures say."""

import importlib
import re
import shutil
from pathlib import Path

import pytest
from harness import Recorder

import tape

FORK = "launch empty event 0 stream 2 event_wait 0 launch other stream 1 launch mangled"
DIAMOND = f"{FORK} after 2 spin 1"
EDGES = [("empty", "other"), ("empty", "*scale*"), ("other", "spin"), ("*scale*", "spin")]
STEP = "push step push io copy pinned_in 4096 pop shape 2 1 1 32 1 1 0 launch empty launch other stream_sync pop"
SCRIPT = f"""
    stream 1 scratch push main alloc device 1024 repeat 2 {{ {STEP} }} free mark done pop
    push steps launch other pop
    push diamond {DIAMOND} sync pop
    push loose {FORK} spin 1 sync pop
    push waited launch empty stream_sync stream 2 launch other event 1 event_sync 1 stream 1 spin 1 sync pop
    push captured capture 0 {{ {DIAMOND} }} replay 0 replay 0 sync pop
    push built build 1 {{ node empty child {{ node other node mangled }} node other }} pop
    push before replay 1 pop push after set_kernel 1 0 other replay 1 pop sync
    push outer push shared thread {{ push outer push shared launch other pop pop }} join launch empty pop pop
    push bad bad_launch pop sync
"""


@pytest.fixture(scope="module")
def run(testing, build, play, tmp_path_factory, pytestconfig):
    recorder = Recorder(build, tmp_path_factory.mktemp("run"), pytestconfig.getoption("--gpu"))
    recorded = recorder(*play(SCRIPT), options=["--all-calls"])
    assert (recorded.returncode, recorder.close()) == (0, []), recorded.stderr
    return testing.Run(recorded.path)


def fails(*parts):
    return pytest.raises(AssertionError, match="(?s)" + ".*".join(map(re.escape, parts)))


def test_a_scope_is_one_range_at_a_path_of_any_depth(run):
    assert [len(step.kernels) for step in run.scopes("step")] == [2, 2]
    assert len(run.scope("main").kernels) == 4
    assert run.scope("main").scope("step/io", 1).copies[0] is run.scope("/main/step", -1).copies.one()
    assert run.scope("step", 0).scope("/io").path == "main/step/io"
    with fails("'step' is 2 ranges", "2 x main/step"):
        run.scope("step")
    with fails("none has the index 2"):
        run.scope("step", 2)
    with fails("no scope 'main/stpe'", "nearest is 'main/step'"):
        run.scopes("main/stpe")
    with fails("no scope '/step'"):
        run.scope("/step")
    with fails("no scope 'diamond' in main"):
        run.scope("main").scope("diamond")


def test_threads_with_the_same_path_keep_their_own_work(run):
    assert [scope.kernels.values("name") for scope in run.scopes("shared")] == [["empty"], ["other"]]


def test_events_come_in_the_programs_order_and_join_their_calls(run, testing):
    like, step = testing.like, run.scope("step", 0)
    step.events.assert_exactly(
        *("cuMemcpy*Async", like("copy", bytes=4096, direction="to_device"), "cuLaunchKernel", "empty"),
        *("cuLaunchKernel", like("other", grid=(2, 1, 1)), like(type="stream")),
    )
    kernel = step.kernels.one("other")
    assert kernel.call is step.calls[2] and kernel.call.work.one() is kernel
    assert step.synchronizations.one().stream == kernel.stream
    main = run.scope("main")
    allocation, _, free, _ = main.events.assert_in_order(like("allocation", bytes=1024), "copy", "free", "done")
    assert (allocation.call.function, allocation.call.exact_function) == ("cuMemAlloc", "cuMemAlloc_v2")
    assert free is main.frees.one(address=allocation.address)
    main.work.assert_adjacent("other", "copy", "empty")
    assert not run.scope("bad").calls.one("cuLaunch*", result=lambda code: code != 0).work


def test_each_form_of_condition(run):
    kernels = run.scope("diamond").kernels
    assert len(kernels.where(re.compile("^(em|ot)"))) == len(kernels.where(name={"empty", "o*"})) == 2
    assert kernels.one("_ZN4demo5scaleIfLi4EEEvPT_") is kernels.one("void demo::scale<float, 4>(float*)")
    assert kernels.without("empty").by_start()[-1].name == "spin"
    kernels.assert_count(4, grid_x=range(1, 3), graph=None)
    kernels.assert_none(graph=lambda graph: graph > 0)


def test_a_failure_shows_what_happened_and_the_nearest_miss(run, testing):
    step = run.scope("step", 0)
    with fails(
        "expected 1 matching like('copy', bytes=8), found 0",
        "3 pieces of work in main/step",
        "0 <copy",
        "<-- nearest miss: bytes is 4096, not 8",
        "<kernel empty",
    ):
        step.work.one("copy", bytes=8)
    with fails("1 <kernel other", "<-- nearest miss: it is 'other', not 'othr'"):
        step.kernels.one("othr")
    with fails("expected 0 matching 'empty', found 1", "<-- matches"):
        step.kernels.assert_none("empty")
    with fails("expected 'empty' after number 1", "too early", "<-- matched"):
        step.kernels.assert_in_order("other", "empty")
    with fails("expected 'other' as number 1", "<-- matched", "<-- it is 'empty', not 'other'"):
        step.work.assert_adjacent("copy", "other")
    with fails("expected 1, found 2", "<-- not expected"):
        step.kernels.assert_exactly("empty")
    with fails("expected 'empty' as number 2"):
        step.kernels.assert_exactly("empty", "other", "empty")
    with fails("expected 'empty' as number 0, among the 0 kernels"):
        run.scope("bad").kernels.assert_adjacent("empty")
    with fails("more\n", "<-- nearest miss") as failure:
        run.events.one("cuGraphLaunch", scope="after", result=1)
    assert len(str(failure.value).splitlines()) < 40


def test_a_mistake_in_the_test_is_an_error_even_where_nothing_happened(run, warptape):
    with pytest.raises(warptape.errors.UsageError, match="no column 'byte'; did you mean 'bytes'"):
        run.scope("bad").copies.assert_none(byte=4)
    with pytest.raises(warptape.errors.UsageError, match="at least one"):
        run.kernels.assert_in_order()
    with pytest.raises(TypeError, match="not list"):
        run.kernels.assert_exactly(["empty"])
    with pytest.raises(AttributeError, match="did you mean 'stream'"):
        _ = run.kernels[0].steam
    with pytest.raises(warptape.errors.UsageError, match="no direction is called 'to_hots'; did you mean 'to_host'"):
        run.scope("bad").copies.assert_none(direction={"peer", "to_hots"})


@pytest.mark.parametrize(
    "columns",
    [{"grid": [2, 1, 1]}, {"grid": (2, 1)}, {"grid": 2}, {"name": ["empty"]}, {"grid_x": "2"}, {"device": True}],
)
def test_a_value_that_could_never_fit_is_an_error(run, columns):
    with pytest.raises(TypeError, match="can never fit"):
        run.kernels.assert_none(**columns)


def test_every_word_of_the_tape_can_be_asked_for(run):
    nothing = run.scope("bad").copies
    nothing.assert_none(direction=set(tape.DIRECTIONS), from_memory=set(tape.MEMORIES), kind="cop*")
    assert len(run.calls.where(category=set(tape.CATEGORIES))) == len(run.calls)
    run.scope("built").graph().nodes.assert_count(3, type=set(tape.NODE_TYPES[1:]))


def test_brackets_are_no_wildcards(testing):
    kernel = testing.Event("kernel", {"name": "sum<float[4]>"})
    assert testing.like("sum*[4]*").matches(kernel) and not testing.like("[s]um*").matches(kernel)


def test_events_and_waits_make_a_diamond(run):
    graph = run.scope("diamond").dependencies()
    graph.assert_edges(EDGES)
    graph.assert_independent("other", "*scale*")
    graph.assert_before(0, "spin")
    assert [graph.roots.one(), graph.leaves.one()] == [graph.before("other").one(), graph.after("other").one()]
    graph.only(name={"empty", "spin"}).assert_edges([("empty", "spin")])
    with fails("it comes after"):
        graph.assert_before("spin", "empty")
    with fails("empty[0] comes before spin[3]"):
        graph.assert_independent("spin", "empty")
    with fails("missing: empty[0] -> spin[3] (a longer path", "not expected: empty[0] -> other[1]"):
        graph.assert_edges([("empty", "spin"), *EDGES[1:]])


def test_a_missing_wait_shows_however_the_gpu_ran_the_work(run):
    with fails("1 edge amiss", "missing: other[1] -> spin[3]", "and 3 edges"):
        run.scope("loose").dependencies().assert_edges(EDGES)
    run.scope("waited").dependencies().assert_edges([("empty", "other"), ("other", "spin")])


def test_a_graphs_nodes_have_their_runs(run, warptape):
    scope = run.scope("captured")
    graph = scope.graph()
    graph.assert_edges(EDGES)
    assert [node.work.values("name") for node in graph.nodes] == [[node.name] * 2 for node in graph.nodes]
    assert [len(call.work) for call in scope.calls.where(category="graph_launch")] == [4, 4]
    with pytest.raises(warptape.errors.NotFoundError, match=re.escape("use graph()")):
        scope.dependencies()
    with fails("expected one graph in the run, found 2"):
        run.graph()


def test_child_graphs_and_updates(run):
    graph = run.scope("built").graph()
    graph.assert_edges([("empty", "child"), ("child", "other")])
    graph.child().assert_edges([("other", "*scale*")])
    graph.flat().assert_edges([(0, 1), (1, 2), (2, 3)])
    with fails("expected 1 matching 'other', found 2"):
        graph.flat().node("other")
    assert [run.scope(path).graph().roots.one().work.one().name for path in ("before", "after")] == ["empty", "other"]
    assert [run.scope(path).graph().roots.one().name for path in ("before", "after")] == ["empty", "other"]


@pytest.mark.standin
def test_a_runtime_call_stands_for_the_driver_calls_inside_it(testing, play, surroundings):
    run = testing.run(play("init push only runtime_launch pop sync print hello"))
    call = run.scope("only").calls.one()
    assert (call.function, call.category, call.work.one().name) == ("cudaLaunchKernel", "launch", "empty")
    assert call.driver_calls.one("cuLaunchKernel").call is call
    assert (run.returncode, run.stdout, run.stderr) == (0, "hello\n", "")
    folder = run.tape.path.parent
    del run, call
    assert not folder.exists()


@pytest.mark.parametrize(
    ("before", "left"),
    [
        ("cuLibraryLoadData cuLibraryGetKernel cuKernelGetName", ""),
        ("cuLibraryGetKernel cuKernelGetName", ""),
        ("cuLibraryLoadData cuKernelGetName", "cuLibraryLoadData"),
        ("cuLibraryLoadData cuLibraryGetKernel", "cuLibraryLoadData cuLibraryGetKernel"),
        ("", ""),
    ],
)
def test_the_lookup_before_a_first_launch_is_part_of_it(testing, run, monkeypatch, before, left):
    """The calls are as an H200 with CUDA 13.0 made them. Another thread's call falls between."""
    timeline = importlib.import_module("warptape.testing._timeline").Timeline
    model, rows = next(row for row in run.tape["call"] if row["category"] == "other"), timeline.rows
    made = [*((function, 1) for function in before.split()), ("cuKernelGetName", 2), ("cudaLaunchKernel", 1)]
    calls = [
        model | {"function": function, "thread": thread, "start_ns": number, "correlation": number}
        for number, (function, thread) in enumerate(made, 1)
    ]
    monkeypatch.setattr(timeline, "rows", lambda self, table: calls if table == "call" else rows(self, table))
    *own, _, launch = testing.Run(run.tape).calls.assert_exactly(*left.split(), "cuKernelGetName", "cudaLaunchKernel")
    assert [call.function for call in (*own, *launch.driver_calls)] == before.split()


def test_a_real_recording_without_all_calls(testing, warptape):
    run = testing.Run(Path(__file__).parent.parent / "examples/pipeline-tape")
    assert len(run.kernels) == run.tape.report["totals"]["kernels"]
    assert {kernel.call.category for kernel in run.kernels} == {"launch", "graph_launch"}
    with pytest.raises(warptape.errors.NotFoundError, match="lacks its nodes"):
        _ = run.graphs
    with fails("without --all-calls", "partial=True"):
        run.calls.assert_none("cudaMalloc")
    assert run.synchronizations and testing.Run(run.tape, partial=True).calls


def test_runs_in_one_folder_are_not_added_together(testing, warptape, tmp_path):
    for scene in ("healthy", "small_grid"):
        shutil.copytree(Path(__file__).parent / f"recorded/findings-{scene}", tmp_path, dirs_exist_ok=True)
    with pytest.raises(warptape.errors.UsageError, match=r'holds 2 runs.*run="last"'):
        testing.Run(tmp_path)
    last = testing.Run(warptape.open(tmp_path, run="last"))
    assert 0 < len(last.kernels) < len(testing.Run(warptape.open(tmp_path)).kernels)


def test_what_the_options_leave_out_is_refused(testing, play, surroundings):
    inside = "push solve push plain launch other pop capture 0 { launch empty } replay 0 sync pop"
    run = testing.run(play(f"stream 1 push main launch empty {inside} pop"), scope="solve", graphs="launches")
    run.scope("solve").scope("plain").kernels.assert_exactly("other")
    with fails("a graph ran in main/solve", "leaves out its kernels"):
        run.scope("solve").kernels.assert_none("empty")
    with fails("not traced during all of 'main'"):
        run.scope("main")


@pytest.mark.standin
@pytest.mark.parametrize(
    ("env", "flaw"),
    [({"STANDIN_DROP_EVERY": 1}, "1 record lost"), ({"STANDIN_ENABLE_ERROR": 35}, "not being recorded")],
)
def test_a_recording_with_gaps_is_refused(testing, play, surroundings, tmp_path, env, flaw):
    with fails("cannot prove", flaw, "partial=True"):
        testing.run(play("launch empty sync"), env=env, directory=tmp_path)
    (recording,) = tmp_path.glob("*/tape")
    assert not testing.Run(recording, partial=True).kernels


def test_a_scope_in_which_tracing_was_off_is_refused(testing, python):
    source = """
        import driver, warptape
        with warptape.record(trace=False):
            with warptape.scope("blind"):
                driver.launch("empty")
            with warptape.trace(), warptape.scope("seen"):
                driver.launch("other")
                driver.sync()
    """
    run = testing.Run(python(source).path)
    run.scope("seen").kernels.assert_exactly("other")
    with fails("not traced during all of 'blind'"):
        run.scope("blind")


def test_a_program_that_fails_hangs_or_uses_no_gpu(testing, warptape, play, surroundings, tmp_path):
    with fails("ended with status 3", "warptape last", "stdout:\n  oops"):
        testing.run(play("print oops exit 3"), directory=tmp_path)
    with fails("did not end within 0.1 s"):
        testing.run(play("sleep 100000"), timeout=0.1, directory=tmp_path)
    with fails("the GPU was never traced"):
        testing.run(play("print idle"), directory=tmp_path)
    with pytest.raises(FileNotFoundError, match="cannot run nowhere"):
        testing.run("nowhere")
    with pytest.raises(TypeError, match=r"run\(\) got an unexpected keyword argument 'graph'; did you mean 'graphs'"):
        testing.run(play("init"), graph="nodes")
