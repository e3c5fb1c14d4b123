"""`warptape last` on jobs that hang, fault, run out of memory or are killed."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from checks import bare, incidents, pick
from harness import kill, until

import tape

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"
SOON = ["--stall", "500ms"]
FOREVER = {"STANDIN_HANG": 1}
# The 64th launch has a checkpoint, and so has the 128th.
HANG = "push step repeat 69 { launch empty } push attention spin 1500 pop repeat 90 { launch empty } sync pop"


def page(run, *flags):
    done = run.recorder.warptape("last", run.path, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def diagnose(run, verdict, *flags):
    """The process that the verdict is about, and the verdict's sentences."""
    last = run.last(*flags)
    assert last["verdict"] == verdict, page(run)
    return last["processes"][0], f"{last['headline']} {last['advice']}"


def await_stall(run):
    """Starting CUDA on a busy machine can be a stall too, but not of a stream."""
    until(lambda: any(row["stream"] for row in incidents(run, "stall")), "a stall")


def test_a_stall_that_ended_is_still_diagnosed(record, play):
    run = record.watch(*play(HANG), options=SOON)
    process, words = diagnose(run, "hang")
    suspects = process["streams"][0]["suspects"]
    assert pick(suspects, "sequence") == list(range(65, 129))
    assert [each["scope"] for each in suspects if each["symbol"] == "spin"] == [["step", "attention"]]
    assert process["stall"]["ended"]
    assert (process["ending"], process["exit_status"]) == ("exit", 0)
    assert "--checkpoint-every 1" in words
    assert len(page(run).splitlines()) < 60


def test_a_checkpoint_after_each_launch_names_the_kernel(record, play):
    run = record.watch(*play(HANG), options=[*SOON, "--checkpoint-every", 1])
    process, words = diagnose(run, "hang")
    assert pick(process["streams"][0]["suspects"], "sequence", "symbol") == [(70, "spin")]
    assert "in kernel spin, in step/attention." in words
    assert "in kernel spin, in step/attention." in run.stderr


@pytest.mark.standin
def test_a_hung_graph_is_named_while_the_job_lives_and_once_it_is_killed(record, play):
    script = "pid stream 1 capture 0 { launch empty spin 1500 } push decode replay 0 stream 2 after 1 launch empty sync"
    run = record.start(*play(script), mode="watch", options=SOON, env=FOREVER)
    pid = int(run.expect("pid"))
    await_stall(run)

    def check(ending):
        process, words = diagnose(run, "hang")
        cause, victim = process["streams"][:2]
        (graph,) = cause["suspects"]
        assert sorted(pick(graph["graph_kernels"], "name")) == ["empty", "spin"]
        assert victim["behind_stream"] == cause["id"]
        assert "in graph 1 (2 kernels: " in words
        assert (process["ending"], process["stall"]["ended"]) == (ending, False)
        thread = process["threads"][0]
        assert (thread["id"], bare(thread["waiting_in"]), thread["scope"]) == (pid, "cuCtxSynchronize", ["decode"])
        modules = [Path(frame["module"]).name for frame in thread["native"]]
        assert "play" in modules
        assert not [name for name in modules if name.startswith("libwarptape")]

    check("running")
    kill(pid)
    run.finish()
    check("vanished")


def test_an_idle_job_is_running_and_is_found_by_its_pid(record, play):
    run = record.start(*play("push serve launch empty sync pop pid wait"), mode="watch")
    pid = int(run.expect("pid"))
    run.await_stream()
    for target in (run.path, pid, run.process.pid):
        last = json.loads(record.warptape("last", "--json", target).stdout)
        (process,) = last["processes"]
        assert (last["verdict"], process["pid"], process["streams"][0]["state"]) == ("running", pid, "idle")
        assert pick(process["streams"][0]["launches"], "status", "scope") == [("finished", ["serve"])]
        assert "waiting_in" not in process["threads"][0]
        assert process["threads"][0]["native"]
    assert run.finish().returncode == 0
    diagnose(run, "exited")


@pytest.mark.parametrize("victims", ["job", "group", "writer"])
def test_a_healthy_job_that_is_killed_shows_its_last_launch(record, play, victims):
    run = record.start(*play("repeat 500 { launch empty } push final spin 1 pid wait"), mode="watch")
    pid = int(run.expect("pid"))
    writer = record.stop_writer() if victims == "writer" else None
    if victims == "job":
        kill(pid)
    else:
        os.killpg(run.process.pid, signal.SIGKILL)
    if writer:
        kill(writer)
    run.finish()
    record.settle()
    process, words = diagnose(run, "killed", "--launches", 3)
    assert pick(process["streams"][0]["launches"], "sequence", "symbol") == [
        (499, "empty"),
        (500, "empty"),
        (501, "spin"),
    ]
    assert process["streams"][0]["suspects"] == []
    assert "kernel spin, in final" in words
    assert "SIGKILL" in words


@pytest.mark.parametrize(
    ("ending", "verdict", "said"),
    [("exit 3", "failed", "status 3"), ("die 15", "killed", "SIGTERM"), ("_exit 0", "exited", "status 0")],
)
def test_endings(record, play, ending, verdict, said):
    run = record.watch(*play(f"launch empty sync {ending}"))
    assert said in diagnose(run, verdict)[1]
    assert ("warptape last" in run.stderr) == (verdict != "exited")


def test_a_fault(record, play):
    script = "stream 1 launch empty sync push scatter fault pop push loss try { sync } exit 1"
    process, words = diagnose(record.watch(*play(script)), "fault")
    fault = process["fault"]
    assert (fault["error"], bare(fault["function"]), fault["scope"]) == (
        "CUDA_ERROR_ILLEGAL_ADDRESS",
        "cuCtxSynchronize",
        ["loss"],
    )
    assert pick(process["streams"][0]["suspects"], "symbol", "scope") == [("fault", ["scatter"])]
    assert "from kernel fault, in scatter" in words


@pytest.mark.standin
def test_an_xid_of_the_hardware_changes_the_advice(record, play, tmp_path):
    xids = tmp_path / "xids"
    xids.touch()
    run = record.start(*play("launch empty sync pid wait exit 1"), mode="watch", env={"STANDIN_XID_FILE": xids})
    run.expect("pid")
    until(lambda: run.count("gpu_sample"), "telemetry")
    xids.write_text("0 79\n")
    until(lambda: run.count("xid"), "the Xid")
    process, words = diagnose(run.finish(), "failed")
    assert pick(process["xids"], "device", "xid") == [(0, 79)]
    assert process["telemetry"][0]["samples"]
    assert "dropped off the bus" in words


@pytest.mark.parametrize(("sequel", "verdict"), [("", "out_of_memory"), ("repeat 200 { launch empty } sync", "failed")])
def test_an_allocation_too_large(record, play, sequel, verdict):
    held = "push weights alloc device 8388608 alloc device 4194304 pop push cache alloc device 2097152 pop"
    run = record.watch(*play(f"{held} push activations bad_alloc pop {sequel} exit 1"))
    failure = diagnose(run, verdict)[0]["out_of_memory"]
    assert (failure["bytes"], failure["scope"], failure["recovered"]) == (1 << 42, ["activations"], bool(sequel))
    assert pick(failure["holdings"], "scope", "bytes") == [(["weights"], 12 << 20), (["cache"], 2 << 20)]
    assert ("Memory held" in page(run)) == (not sequel)


@pytest.mark.standin
def test_losses_and_a_pause_are_in_the_json_as_on_the_page(record, play):
    run = record.start(*play("repeat 100 { launch empty } sync print ready wait"), env={"STANDIN_DROP_EVERY": 10})
    run.expect("ready")
    assert run.ctl("pause").returncode == 0
    process, _ = diagnose(run.finish(), "exited")
    assert "10 records (cupti_dropped)" in page(run) and "nothing has been logged since" in page(run)
    assert process["losses"] == [{"reason": "cupti_dropped", "count": 10}]
    assert [process["paused_since_ns"]] == [row["time_ns"] for row in run.rows("tracing") if row["reason"] == "paused"]


@pytest.mark.standin
@pytest.mark.parametrize("mode", ["record", "watch", "profile"])
def test_a_launcher_that_lives_is_running(record, mode):
    run = record.start("sh", "-c", "echo ready; cat", mode=mode)
    run.expect("ready")
    until(lambda: any("pid" in stream.labels for stream in tape.read(run.path)), "the launcher's stream")
    assert json.loads(record.warptape("last", "--json", run.path).stdout)["verdict"] == "running"
    run.finish()


def test_the_newest_run_is_the_default(record, play, tmp_path):
    first = record.watch(*play("launch empty exit 3"), path=tmp_path / "both", env={"RANK": 4})
    earlier = first.last()["runs"][0]["id"]
    run = record.watch(*play("launch empty sync"), path=first.path)
    diagnose(run, "exited")
    diagnose(run, "failed", "--run", earlier)
    diagnose(run, "failed", "--rank", 4)


def test_a_tape_from_record_gives_what_it_has(record):
    done = record.warptape("last", EXAMPLE)
    assert done.returncode == 0
    assert done.stdout.startswith("Exited\n")
    assert all(word in done.stdout for word in ("warptape watch", "step/measure", "histogram", "Telemetry"))


def test_a_damaged_tape_is_read_as_far_as_it_goes(record, tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "copy")
    segment = max(copy.glob("*/*.wts"), key=lambda path: path.stat().st_size)
    content = bytearray(segment.read_bytes())
    content[len(content) // 2] ^= 0xFF
    segment.write_bytes(content)
    done = record.warptape("last", "--json", copy)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "exited")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["nowhere"], 1, "cannot read nowhere"),
        (["rings"], 1, "holds no recording"),
        ([EXAMPLE, "--rank", "7"], 1, "no process matches --rank 7"),
        ([EXAMPLE, "--run", "abc"], 1, "no run 'abc'"),
        ([EXAMPLE, "--launches", "0"], 2, "--launches needs a number from 1"),
        ([EXAMPLE, "--launches", "99999"], 2, "at most 10000"),
        (["--top", "3"], 2, "see `warptape last --help`"),
    ],
)
def test_mistakes_are_named(record, arguments, status, said):
    done = record.warptape("last", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr
