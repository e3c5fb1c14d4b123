"""Scopes, spans, counters and origins through warptape/record.h."""

import pytest
from checks import calls, kernels, launches, pick
from harness import kill, until

import tape

LINE, MODULE, OPERATOR, BACKWARD = 1, 2, 3, 4


@pytest.fixture
def recorded(record, play):
    def run(script, **how):
        done = record(*play(f"{script} sync", "play_api"), **how)
        assert done.returncode == 0, done.stderr
        return done

    return run


def paths(run):
    return ["/".join(scope) for _, scope in kernels(run)]


def chain(row):
    return [(link["role"], link["symbol"], link["module"], link["offset"]) for link in reversed(row["origin"])]


def test_scopes_nest_with_nvtx_and_are_stored_once(recorded):
    run = recorded("open 0 a batch=7 push b scope c { launch empty } close 0 launch empty pop pop launch empty")
    assert paths(run) == ["a/b/c", "b", ""]
    assert sorted(pick(run.rows("range"), "scope", "tag")) == [
        (("a",), "batch=7"),
        (("a", "b"), None),
        (("a", "b", "c"), None),
    ]


def test_a_scope_is_ended_only_once_and_only_by_its_thread(recorded):
    run = recorded(
        "open 0 a - thread { open 1 b - close 0 launch empty close 1 } join launch empty "
        "close 0 open 1 c - close 0 close 7 launch empty close 1"
    )
    assert paths(run) == ["b", "a", "c"]


def test_scopes_from_before_a_recording_are_left_out(record, play):
    script = (
        "push n open 0 a - span 2 s - begin out { } open 1 b - span 3 t - stop begin out { job=second } "
        "switch 3 scope c { close 0 pop close 1 end_span 2 end_span 3 launch empty } stop"
    )
    run = record.spawn(*play(script, "play_api"), path=record.folder / "out").finish()
    (second,) = (stream for stream in run.streams if "job" in stream.labels)
    assert kernels(second) == [("empty", ("c",))] and second.count("range") == 1 and not run.losses


@pytest.mark.parametrize("switch", ["switch", "task"])
def test_interleaved_spans(recorded, switch):
    run = recorded(
        f"scope loop {{ span 1 a one span 2 b two {switch} 1 launch empty span 3 inner - {switch} 2 launch empty "
        f"push nvtx launch empty pop {switch} 3 launch empty thread {{ {switch} 2 launch empty end_span 2 }} join "
        f"{switch} 0 launch empty end_span 3 end_span 1 {switch} 3 launch empty {switch} 0 }} launch empty"
    )
    assert paths(run) == ["loop/a", "loop/b", "loop/b/nvtx", "loop/a/inner", "loop/b", "loop", "loop/a/inner", ""]
    spans = [row for row in run.rows("range") if row["style"] == 2]
    assert sorted((row["scope"][-1], row["tag"]) for row in spans) == [("a", "one"), ("b", "two"), ("inner", None)]
    assert all(row["duration_ns"] is not None for row in spans)


def test_a_thread_stops_working_for_a_span_that_it_ends(recorded):
    assert paths(recorded("span 1 a - switch 1 launch empty end_span 1 launch empty")) == ["a", ""]


def test_a_watched_job_follows_tasks(record, play):
    run = record.watch(
        *play("init span 1 a - span 2 b - repeat 2 { task 1 launch empty task 2 launch empty }", "play_api")
    )
    assert [scope for _, scope in launches(run)] == [("a",), ("b",)] * 2


def test_a_thread_borrows_scopes(recorded):
    run = recorded("lend 1 scope step { thread { borrow 1 scope node { launch empty } borrow 0 launch empty } join }")
    assert paths(run) == ["step/node", ""]


def test_marks_counters_steps_labels_and_notes(recorded):
    run = recorded(
        "scope a { note x=1 set loss 0.25 step - step Adam } label k 1 label k 2 warn mine 'half is missing'"
    )
    marks = sorted(run.rows("mark"), key=lambda row: row["time_ns"])
    assert pick(marks, "name", "domain", "scope") == [
        ("x=1", None, ("a",)),
        ("step", "warptape.step", ("a",)),
        ("Adam", "warptape.step", ("a",)),
    ]
    assert pick(run.rows("counter"), "name", "value") == [("loss", 0.25)]
    assert run.stream.labels["k"] == "2"
    assert pick(run.notes, "topic", "message") == [("mine", "half is missing")] and "half is missing" in run.stderr


def test_a_label_that_readers_go_by_is_refused(recorded):
    run = recorded("label role launcher launch empty")
    assert run.stream.labels["role"] == "process" and "'role'" in run.stderr


def test_scopes_too_deep_are_counted(recorded):
    run = recorded("scope a { " * 130 + "launch empty" + " }" * 130 + " launch empty")
    assert [len(scope) for _, scope in kernels(run)] == [128, 0] and run.losses == {"too_deep": 2}


def test_the_scope_option_takes_them(recorded):
    span = "span 1 a - switch 1 launch empty end_span 1"
    script = f"launch empty scope a {{ launch empty }} launch empty {span} launch empty"
    assert paths(recorded(script, options=["--scope", "a"])) == ["a", "a"]


def test_origins_reach_work_calls_and_allocations(recorded):
    run = recorded(
        "scratch from line main train.py 12 { from module Net.fc Linear 0 { from operator aten::mm - 0 { "
        "launch empty copy pinned_in 64 memset 0 64 alloc device 4096 } } launch other } launch empty"
    )
    whole = [(LINE, "main", "train.py", 12), (MODULE, "Net.fc", "Linear", None), (OPERATOR, "aten::mm", None, None)]
    ordered = sorted(run.rows("kernel"), key=lambda row: row["correlation"])
    assert [chain(row) for row in ordered] == [whole, whole[:1], []]
    allocation = next(row for row in run.rows("memory") if row["bytes"] == 4096)
    rows = [*run.rows("copy"), *run.rows("memset"), allocation, calls(run, "launch")[0]]
    assert [chain(row) for row in rows] == [whole] * 4


def test_origins_that_were_asked_for_and_never_came_are_noted(record, play):
    path = record.folder / "out"
    env = record.injection(path) | {"WARPTAPE_PYTHON": 1}
    run = record.spawn(*play("launch empty launch empty sync"), env=env, path=path).finish()
    assert pick(run.notes, "topic") == ["origins"]


def test_a_graph_node_has_the_origin_of_its_capture(recorded):
    run = recorded(
        "stream 1 capture 0 { from operator captured - 0 { launch empty } launch other } "
        "from line replay a.py 3 { replay 0 }"
    )
    assert {row["shape"]["name"]: chain(row)[0][1] for row in run.rows("kernel")} == {
        "empty": "captured",
        "other": "replay",
    }


def test_origins_last_across_recordings_segments_and_writers(record, play):
    launch = "from line f a.py 1 { from operator op - 0 { launch empty } } sync"
    script = (
        f"begin out {{ }} {launch} stop begin out {{ job=second max-size=1M }} open 0 long tag {launch} "
        f"repeat 6 {{ repeat 400 {{ noise }} flush }} {launch} flush pid wait {launch} close 0 stop"
    )
    run = record.spawn(*play(script, "play_api"), path=record.folder / "out")
    run.expect("pid")
    (writer,) = until(lambda: len(found := record.writers()) == 1 and found, "the first writer to end")
    kill(writer)
    assert run.finish().returncode == 0
    assert len(list(run.path.glob("*/*.wts"))) > 2
    assert [[link[1] for link in chain(row)] for row in run.rows("kernel")] == [["f", "op"]] * 4
    assert pick(run.rows("range"), "tag") == ["tag"]


@pytest.mark.parametrize("recording", [False, True])
def test_another_nvtx_tool_gets_each_once(record, play, build, recording):
    body = "scope a { push b note m pop } span 1 s - span 2 t - end_span 1 end_span 2 end_span 2"
    run = record.spawn(
        *play(f"begin out {{ }} {body} stop" if recording else body, "play_api"),
        env={"NVTX_INJECTION64_PATH": build / "tests/programs/libnvtx_tool.so"},
        path=record.folder / "out",
    ).finish()
    expected = ["push a", "push b", "mark m", "pop", "pop", "start s 701", "start t 702", "end 701", "end 702"]
    assert run.printed("nvtx") == expected
    ranges = [row for stream in tape.read(run.path) for row in stream.rows("range")] if recording else []
    assert sorted(pick(ranges, "scope")) == [("a",), ("s",), ("t",)] * recording
    assert run.path.exists() == recording


@pytest.mark.parametrize("switch", ["switch", "task"])
def test_a_range_inside_a_span_is_there_again_after_another_span(recorded, switch):
    run = recorded(
        f"span 1 a - {switch} 1 push n span 2 b - {switch} 2 push m launch empty pop {switch} 1 end_span 2 "
        f"launch empty pop launch empty {switch} 0 push own {switch} 1 launch empty {switch} 0 launch empty pop"
    )
    assert paths(run) == ["a/n/b/m", "a/n", "a", "a", "own"]
