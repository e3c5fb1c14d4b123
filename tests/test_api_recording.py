"""Starting, steering and stopping recordings through warptape/record.h."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from checks import calls, capture, end_ns, kernels, launches, pick
from harness import kill, until

import tape

USAGE, VERSION, STATE, UNAVAILABLE = "5", "4", "7", "8"


@pytest.fixture
def api(record, play):
    """Plays a script with no launcher. Its recordings go to `out`."""

    def run(script, program="play_api", wait=True, **how):
        started = record.spawn(*play(script, program), path=record.folder / "out", **how)
        if wait:
            assert started.finish().returncode == 0, started.stderr
        return started

    return run


def stopped(run):
    return [json.loads(text) for text in run.printed("stopped")]


def recordings(run):
    """Each stopped recording's stream, in order."""
    return [tape.Stream(each["path"]) for each in stopped(run)]


def refusals(run):
    return [tuple(text.split(" ", 1)) for text in run.printed("refused")]


def names(source):
    return [name for name, _ in kernels(source)]


@pytest.mark.parametrize("before", ["", "launch other sync"], ids=["before_cuda", "after_cuda"])
def test_it_holds_what_lies_between_start_and_stop(api, before):
    run = api(
        f"{before} check begin out {{ }} status scope a {{ launch empty copy pinned_in 4096 }} stop status launch other"
    )
    (result,) = stopped(run)
    assert not refusals(run) and not run.stderr and not run.losses
    assert kernels(run) == [("empty", ("a",))]
    assert pick(run.rows("copy"), "bytes", "scope") == [(4096, ("a",))]
    assert ("late" in capture(run)) == bool(before)
    assert run.printed("status")[0].startswith("1 ") and run.printed("status")[1] == "0 0"
    assert json.loads(run.printed("recording")[0]) == result | {"end_ns": tape.ABSENT}
    assert all(result["start_ns"] <= row["start_ns"] <= end_ns(row) <= result["end_ns"] for row in run.rows("call"))
    assert run.rows("device") and run.rows("host_sample")
    report = run.report()
    assert report["complete"] and report["totals"]["kernels"] == 1


def test_it_starts_again_and_again(api):
    rounds = " ".join(
        f"begin out {{ }} scope s{i} {{ repeat {i + 1} {{ launch empty }} }} stop launch other" for i in range(6)
    )
    run = api(f"{rounds} sync pid wait", wait=False)
    pid = run.expect("pid")
    streams = recordings(run)
    assert [kernels(stream) for stream in streams] == [[("empty", (f"s{i}",))] * (i + 1) for i in range(6)]
    assert all(set(pick(calls(stream, "launch"), "function")) == {"cuLaunchKernel"} for stream in streams)
    assert all(stream.rows("device") and not stream.losses for stream in streams)
    assert len({Path(each["path"]).name[:8] for each in stopped(run)}) == 6, "each is a run of its own"

    def threads():
        return sorted(name for path in Path(f"/proc/{pid}/task").glob("*/comm") if "warptape" in (name := _read(path)))

    until(lambda: threads() == ["warptape-decode\n", "warptape-flush\n"], "the sessions' threads to end")
    assert ".ring" not in Path(f"/proc/{pid}/maps").read_text()
    assert run.finish().returncode == 0 and not run.stderr


def _read(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def test_other_threads_go_on_throughout(api):
    busy = "thread { stream 1 repeat 400 { scope busy { push nvtx launch other pop } note m sleep 1 } }"
    run = api(f"init {busy} {busy} repeat 8 {{ begin out {{ }} scope own {{ launch empty }} sleep 20 stop }} join sync")
    assert not refusals(run)
    for stream in recordings(run):
        assert kernels(stream).count(("empty", ("own",))) == 1
        assert {scope for name, scope in kernels(stream) if name == "other"} <= {("busy", "nvtx"), ("nvtx",), ()}
        assert len(kernels(stream)) == len(calls(stream, "launch")) and not stream.losses


@pytest.mark.standin
def test_a_launch_that_began_before_the_start_is_left_out_whole(api):
    overtaken = "thread { stream 1 launch other } sleep 100 launch empty"
    script = f"init begin out {{ }} stop {overtaken} begin out {{ }} join launch empty stop"
    _, stream = recordings(api(script, env={"STANDIN_SLOW_ENTRY": "other"}))
    assert "empty" in names(stream)
    assert len(kernels(stream)) == len(calls(stream, "launch")) and not stream.losses


def test_stop_waits_for_work_that_is_still_running(api):
    run = api("init begin out { } spin 400 launch empty stop")
    assert names(run) == ["spin", "empty"] and not run.losses


def test_flush_puts_what_has_finished_on_the_tape(api, record):
    run = api("begin out { } scope a { launch empty } sync label k v flush pid wait stop", wait=False)
    run.expect("pid")
    record.stop_writer()
    try:
        assert kernels(run) == [("empty", ("a",))] and run.stream.labels["k"] == "v"
    finally:
        for writer in record.writers():
            kill(writer)
    assert run.finish().returncode == 0 and not refusals(run)
    assert names(run) == ["empty"] and run.report()["complete"]


@pytest.mark.parametrize("handler", ["", "stop_at_exit"])
def test_an_exit_stops_it(api, handler):
    run = api(f"{handler} begin out {{ }} launch empty sync")
    assert not refusals(run)
    assert names(run) == ["empty"] and run.report()["complete"]


def test_it_survives_a_kill(api):
    run = api(f"begin out {{ }} scope a {{ launch empty sync flush die {signal.SIGKILL:d} }}", wait=False).finish()
    assert kernels(run) == [("empty", ("a",))] and not run.report()["complete"]


@pytest.mark.standin
def test_without_a_driver_scopes_and_the_host_are_recorded(api):
    run = api(
        "check begin out { } scope a { push b pop set loss 1.5 } trace 0 0 stop", "play_api_unlinked", standins=()
    )
    assert [code for code, _ in refusals(run)] == [UNAVAILABLE] * 2 and "no NVIDIA driver" in refusals(run)[0][1]
    assert sorted(pick(run.rows("range"), "scope")) == [("a",), ("a", "b")]
    assert run.rows("host_sample") and run.count("counter") == 1
    assert pick(run.notes, "topic") == ["no_gpu"] and run.stderr == f"warptape: {run.notes[0]['message']}\n"


@pytest.mark.standin
@pytest.mark.parametrize(
    ("script", "how", "topic", "cause"),
    [
        ("begin out { } stop", {}, "nothing_attached", "did not start CUDA"),
        ("begin out { } try_init stop", {"env": {"STANDIN_DEVICES": 0}}, "nothing_attached", "CUDA"),
        ("init begin out { cupti=/no/such.so } launch empty stop", {}, "cupti", "/no/such.so"),
        ("begin out { } launch empty stop", {"env": {"NSYS_PROFILING_SESSION_ID": 1}}, "other_profiler", "nsys"),
    ],
)
def test_it_says_why_there_is_no_gpu_work(api, script, how, topic, cause):
    run = api(script, **how)
    assert pick(run.notes, "topic") == [topic] and cause in run.notes[0]["message"]
    assert not run.rows("kernel") and not refusals(run)


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        ("begin out { max-size=lots }", USAGE, "max-size: 'lots' is not a size"),
        ("begin out { colour=red }", USAGE, "colour: there is no such option"),
        ("begin out { --stacks }", USAGE, "settings: write --stacks without its dashes"),
        ("begin out { stall=1s }", USAGE, "stall: this option is only for `warptape watch`"),
        ("begin out { job }", USAGE, "job: it needs a value"),
        ("begin out { config=nowhere }", USAGE, "cannot read the configuration nowhere"),
        ("begin /proc/no/such { }", USAGE, "cannot record into /proc/no/such"),
        ("begin_sized 0 0", USAGE, "the size of this struct wt_start_options is 0"),
        ("begin_sized 40 1", VERSION, "sets a field that warptape"),
        ("stop", STATE, "nothing is being recorded"),
        ("flush", STATE, "nothing is being recorded"),
        ("trace 0 0", STATE, "nothing is being recorded"),
    ],
)
def test_refusals(api, script, code, words):
    run = api(f"{script} status")
    ((given, message),) = refusals(run)
    assert given == code and words in message
    assert run.printed("status") == ["0 0"]


@pytest.mark.parametrize("size", [16, 40], ids=["older", "newer"])
def test_options_of_another_release(api, record, size):
    run = api(f"begin_sized {size} 0 scope a {{ }} stop")
    assert Path(stopped(run)[0]["path"]).parent == record.folder / "sized"


def test_a_second_start_leaves_the_first_running(api):
    run = api("begin out { } begin other { } launch empty trace 0 0 stop")
    assert [code for code, _ in refusals(run)] == [STATE, STATE] and names(run) == ["empty"]


def test_settings_override_variables_and_last_for_one_recording(api):
    script = (
        "init begin out { job=mine all-calls stacks } query launch empty stop begin out { } query launch empty stop"
    )
    first, second = recordings(api(script, env={"WARPTAPE_JOB": "theirs"}))
    assert (first.labels["job"], second.labels["job"]) == ("mine", "theirs")
    assert calls(first, "other") and calls(first, "launch")[0]["stack"]
    assert not calls(second, "other") and not calls(second, "launch")[0]["stack"]


def test_whole_graphs_must_be_chosen_before_cuda_starts(api):
    script = "begin out { graphs=launches } stream 1 capture 0 { launch empty } replay 0 stop"
    early = recordings(api(f"{script} begin out {{ }} replay 0 stop"))
    assert [(stream.count("graph"), stream.count("kernel")) for stream in early] == [(1, 0), (1, 0)]
    assert "whole" in early[1].rows("note")[0]["message"]
    (late,) = recordings(api(f"init {script}"))
    assert (late.count("graph"), late.count("kernel")) == (0, 1) and "node by node" in late.rows("note")[0]["message"]


@pytest.mark.parametrize("before", ["", "init"], ids=["before_cuda", "after_cuda"])
def test_windows_in_an_untraced_recording(api, before):
    run = api(
        f"{before} begin out {{ untraced }} scope first {{ }} trace 0 0 launch empty status untrace status "
        "scope between { launch other } trace 0 2 repeat 4 { launch empty } await_untraced "
        "trace 30 0 launch empty await_untraced launch other stop"
    )
    assert not refusals(run) and run.printed("status") == ["1 1", "1 0"]
    assert names(run) == ["empty"] * 4 and not run.losses
    assert sorted(pick(run.rows("range"), "scope")) == [("between",), ("first",)]


def test_an_untraced_recording_has_telemetry_and_no_cupti(api):
    run = api("init begin out { untraced telemetry=10ms } launch empty pid wait stop", wait=False)
    maps = Path(f"/proc/{run.expect('pid')}/maps").read_text()
    until(lambda: run.rows("gpu_sample"), "a sample")
    assert "libcupti" not in maps and not run.finish().rows("kernel") and not run.notes


def test_it_joins_record(record, play):
    run = record(*play("launch other begin elsewhere { } status launch empty stop status launch other", "play_api"))
    (result,) = stopped(run)
    assert result["joined"] and Path(result["path"]).parent == run.path
    assert names(run) == ["other", "empty", "other"] and run.printed("status") == ["1 1", "1 1"]
    inside = [row for row in calls(run, "launch") if result["start_ns"] <= row["start_ns"] < result["end_ns"]]
    assert len(inside) == 1 and not (record.folder / "elsewhere").exists()


@pytest.mark.parametrize("before", ["", "launch other sync"], ids=["before_cuda", "after_cuda"])
def test_it_joins_watch_as_a_window(record, play, before):
    script = f"{before} repeat 2 {{ begin - {{ }} scope a {{ launch empty }} stop launch other }} set loss 2 sync"
    run = record.watch(*play(script, "play_api"))
    assert not refusals(run) and [each["joined"] for each in stopped(run)] == [1, 1]
    assert kernels(run) == [("empty", ("a",))] * 2
    assert launches(run)[-4:] == [("empty", ("a",)), ("other", ())] * 2
    assert pick(run.rows("counter"), "name") == ["loss"]


def test_a_launcher_of_another_installation_shares_the_one_recorder(record, play, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    for name in ("warptape", "libwarptape.so", "libwarptape-watch.so"):
        shutil.copy(record.build / name, other)
    record.program = other / "warptape"
    script = play("push a scope b { launch empty } pop sync", "play_api")
    assert kernels(record(*script)) == [("empty", ("a", "b"))]
    assert launches(record.watch(*script)) == [("empty", ("a", "b"))]


def test_children_are_not_recorded(api, record):
    child = "fork { scope forked { } status exec { push a launch empty pop sync } } join"
    run = api(f"begin out {{ }} scope a {{ {child} }} stop")
    assert run.printed("status") == ["0 0"] and pick(run.rows("range"), "scope") == [("a",)]
    assert not (record.folder / "warptape-out").exists()


def test_a_forked_child_starts_its_own(api):
    run = api("begin out { } scope a { fork { begin out { } scope b { launch empty } stop } join } stop")
    child, parent = recordings(run)
    assert kernels(child) == [("empty", ("b",))] and pick(parent.rows("range"), "scope") == [("a",)]


@pytest.mark.parametrize(("before", "cause"), [("begin out { }", "forked"), ("", "did not start CUDA")])
def test_a_child_forked_after_cuda_records_its_scopes(api, before, cause):
    run = api(f"{before} launch empty sync fork {{ check begin out {{ }} scope b {{ }} stop _exit 0 }} join sync")
    (child,) = recordings(run)
    assert pick(child.rows("range"), "scope") == [("b",)] and cause in child.rows("note")[0]["message"]
    assert names(run) == ["empty"] * bool(before)


def test_a_profiler_that_came_first_keeps_cupti(api, build):
    guest = f"load {build}/tests/programs/libguest_linked.so call guest_start"
    run = api(f"init {guest} begin out {{ }} scope a {{ launch empty }} stop sync call guest_stop")
    assert pick(run.notes, "topic") == ["other_profiler"] and not run.rows("kernel") and run.count("range") == 1
    assert [row["kind"] for row in json.loads(run.printed("guest")[0])["records"]].count("kernel") == 1


def test_a_profiler_of_the_program_works_across_recordings(api, build):
    guest = f"load {build}/tests/programs/libguest_linked.so"
    run = api(
        f"init {guest} begin out {{ }} launch empty call guest_start launch empty stop launch other "
        "begin out { } launch empty stop sync call guest_stop"
    )
    assert [names(stream) for stream in recordings(run)] == [["empty", "empty"], ["empty"]]
    theirs = [row for row in json.loads(run.printed("guest")[0])["records"] if row["kind"] == "kernel"]
    assert pick(sorted(theirs, key=lambda row: row["start"]), "name") == ["empty", "other", "empty"]


def test_a_scope_that_opens_while_it_stops_is_no_window_of_the_next(api):
    first = "begin out { scope=a } scope a { spin 400 } thread { sleep 150 open 0 a - } stop join"
    run = api(f"init {first} begin out {{ untraced }} launch empty stop")
    assert [names(stream) for stream in recordings(run)] == [["spin"], []]


@pytest.mark.parametrize(
    ("option", "traced"),
    [
        ("--duration=1h", ["other", "empty", "empty", "other", "other"]),
        ("--launches=4", ["other", "empty", "empty", "other"]),
        ("--launches=2", ["other", "empty", "empty"]),
    ],
)
@pytest.mark.parametrize("early", [False, True], ids=["after_cuda", "before_cuda"])
def test_joining_leaves_the_launchers_window_its_bounds(record, play, option, traced, early):
    first = "begin - { } launch other" if early else "launch other begin - { }"
    run = record(
        *play(f"{first} launch empty launch empty stop launch other launch other sync", "play_api"), options=[option]
    )
    assert names(run) == traced and run.report()["complete"]


def test_a_delay_that_ends_while_it_is_joined_is_kept(record, play):
    script = "init begin - { } launch empty sleep 400 stop launch other sync"
    assert names(record(*play(script, "play_api"), options=["--delay=100ms"])) == ["empty", "other"]


def test_a_joined_stop_does_not_wait_for_work_that_comes_after_it(record, play):
    busy = "thread { stream 1 spin 40 spin 40 meanwhile 39 { spin 40 } }"
    run = record.start(*play(f"init {busy} begin - {{ }} spin 200 stop join sync", "play_api"))
    result = json.loads(run.expect("stopped"))
    longest = max(run.finish().rows("kernel"), key=lambda row: row["duration_ns"])
    assert end_ns(longest) <= result["end_ns"] < result["start_ns"] + 10e9, "that is the limit of its patience"


def test_threads_may_race_to_start_steer_and_stop(api):
    request = "span 1 s - task 1 from line f a.py 1 { launch other } end_span 1"
    work = f"thread {{ stream 1 repeat 150 {{ scope a {{ {request} }} sleep 1 }} }}"
    steer = "thread { repeat 40 { trace 1 2 status flush untrace label k v sleep 2 } }"
    cycle = "thread { repeat 4 { begin out { SETTING } launch empty sleep 10 stop } }"
    cycles = " ".join(cycle.replace("SETTING", setting) for setting in ("untraced", "scope=a", "launches=3"))
    run = api(f"init {work} {steer} {cycles} join sync")
    assert {code for code, _ in refusals(run)} <= {STATE} and not run.stderr
    assert stopped(run) and run.report()["complete"]
