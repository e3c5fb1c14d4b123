"""What is kept when the job, the writer or the launcher dies."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from checks import calls, kernels, only_note, pick, reported_losses
from harness import kill, state, until

DEATHS = {"kill": (f"die {signal.SIGKILL:d}", -9), "crash": (f"die {signal.SIGSEGV:d}", -11), "_exit": ("_exit 3", 3)}
HANG = {"STANDIN_HANG": 1}


def wait_for_kernels(job, count):
    until(lambda: job.count("kernel") >= count, f"{count} kernels on the tape")


@pytest.mark.parametrize("death", DEATHS)
def test_a_sudden_death_keeps_all_calls_and_ranges_and_counts_the_rest(record, play, death):
    ending, status = DEATHS[death]
    script = "repeat 100 { push early launch empty pop } sync wait push open repeat 50 { launch other } mark last"
    job = record.start(*play(f"{script} {ending}"))
    wait_for_kernels(job, 100)
    assert job.finish().returncode == status
    assert len(calls(job, "launch")) == 150
    assert [(row["scope"], row["duration_ns"] is None) for row in job.rows("range")] == [
        *[(("early",), False)] * 100,
        (("open",), True),
    ]
    assert pick(job.rows("mark"), "name") == ["last"]
    lost = job.losses.get("unfinished", 0)
    assert set(job.losses) <= {"unfinished"}
    assert kernels(job) == [("empty", ("early",))] * 100 + [("other", ("open",))] * (50 - lost)
    assert pick(job.stream.rows("end"), "ending") == [2]
    report = job.report()
    assert (report["complete"], report["totals"]["lost"]) == (False, lost)


@pytest.mark.parametrize(
    ("block", "category"),
    [("stream_sync", "sync"), ("copy pageable_out 4096", "copy")],
    ids=["in_sync", "in_copy"],
)
def test_a_hanging_kernel_holds_back_no_finished_work(record, play, block, category):
    before = (
        "pid scratch stream 2 launch other sync stream 1 push step repeat 20 { launch empty } spin 3000 launch empty"
    )
    job = record.start(*play(f"{before} {block} wait"), env=HANG)
    wait_for_kernels(job, 21)
    kill(int(job.expect("pid")))
    job.finish()
    assert kernels(job) == [("other", ())] + [("empty", ("step",))] * 20
    assert pick(calls(job, category), "duration_ns", "scope")[-1] == (None, ("step",))
    # The spin and the kernel behind it. The copy never returned, so it may never have been submitted.
    assert job.losses in ([{"unfinished": 2}, {"unfinished": 3}] if category == "copy" else [{"unfinished": 2}])


BESIDE_A_LONG_KERNEL = (
    "stream 2 launch other stream 1 launch empty spin 3000 stream 2 repeat 30 { launch other } stream_sync"
)


def test_other_streams_are_recorded_while_a_kernel_hangs(record, play):
    job = record.start(*play(f"pid {BESIDE_A_LONG_KERNEL} wait repeat 5 {{ launch other }} wait"), env=HANG)
    wait_for_kernels(job, 32)
    job.proceed()
    wait_for_kernels(job, 37)
    kill(int(job.expect("pid")))
    job.finish()
    assert sorted(kernels(job)) == [("empty", ())] + [("other", ())] * 36
    assert (pick(job.notes, "topic"), job.losses) == (["long_kernel"], {"no_timestamp": 1})


@pytest.mark.parametrize("limit", ["0", "1m"])
def test_a_long_kernel_keeps_its_time_if_it_may_hold_others_back(record, play, limit):
    run = record(*play(f"{BESIDE_A_LONG_KERNEL} sync"), options=["--max-hold", limit])
    assert sorted(kernels(run)) == [("empty", ())] + [("other", ())] * 31 + [("spin", ())]
    assert (run.notes, run.losses) == ([], {})


def test_work_read_early_beside_a_slow_kernel_is_not_stored_twice(record, play):
    script = "stream 2 stream 1 launch empty spin 1500 stream 2 repeat 30 { launch other } sync"
    run = record(*play(script))
    assert [name for name, _ in kernels(run)] == ["empty", "spin"] + ["other"] * 30
    assert run.losses == {}


@pytest.mark.standin
def test_work_still_running_at_exit_is_counted_and_not_waited_for(record, play):
    run = record(*play("launch empty sync spin 3000 launch other"), env=HANG)
    assert (run.returncode, kernels(run), run.losses) == (0, [("empty", ())], {"no_timestamp": 2})
    assert run.report()["complete"] is True


def test_job_and_recording_outlive_the_launcher(record, play):
    job = record.start(*play("launch empty sync pid wait launch other sync print done"))
    pid = int(job.expect("pid"))
    job.process.kill()
    job.finish().expect("done")
    until(lambda: not state(pid), "the job to end")
    record.settle()
    assert kernels(job) == [("empty", ()), ("other", ())]
    assert pick(job.stream.rows("end"), "ending") == [1]
    assert job.launcher.rows("end") == []


def test_killing_the_whole_process_group_spares_the_writer(record, play):
    job = record.start(*play("repeat 100 { mark m } print ready wait"))
    job.expect("ready")
    os.killpg(job.process.pid, signal.SIGKILL)
    job.finish()
    record.settle()
    assert (job.count("mark"), pick(job.stream.rows("end"), "ending")) == (100, [2])


@pytest.mark.parametrize("launcher", [True, False], ids=["launcher", "variables"])
def test_a_new_writer_continues_where_a_killed_one_stopped(record, play, launcher):
    command = play("push old launch empty sync wait launch empty pop push new launch other pop sync print done wait")
    path = record.folder / "run"
    job = (
        record.start(*command, options=["-q"])
        if launcher
        else record.spawn(*command, env=record.injection(path), path=path)
    )
    wait_for_kernels(job, 1)
    kill(*record.writers())
    job.proceed()
    wait_for_kernels(job, 3)
    assert job.finish().returncode == 0
    assert kernels(job) == [("empty", ("old",)), ("empty", ("old",)), ("other", ("new",))]
    assert (pick(job.rows("range"), "scope"), job.losses) == ([("old",), ("new",)], {})
    only_note(job, "writer")
    assert job.report()["complete"] is True


def test_killing_writers_in_mid_flow_neither_doubles_nor_hides_records(record, play):
    job = record.start(*play("meanwhile 2 { repeat 10 { launch empty } } sync"))
    for _ in range(2):
        wait_for_kernels(job, job.count("kernel") + 100)
        kill(*until(record.writers, "a writer"))
    wait_for_kernels(job, job.count("kernel") + 100)
    launched = 10 * int(job.finish().expect("rounds"))
    work, launches = pick(job.rows("kernel"), "correlation"), pick(calls(job, "launch"), "correlation")
    assert (len(set(work)), len(set(launches))) == (len(work), len(launches))
    assert len(work) + len(launches) + sum(job.losses.values()) == 2 * launched


def test_a_writer_killed_just_before_the_job_ends_is_replaced(record, play):
    job = record.start(*play("mark first print ready wait mark last"))
    job.expect("ready")
    kill(*until(record.writers, "the writer"))
    assert pick(job.finish().rows("mark"), "name") == ["first", "last"]


def test_a_writer_that_cannot_be_started_for_a_while_comes_back(record, play):
    """As when the package is being upgraded under a running job."""
    path, program = record.folder / "run", Path(shutil.copy(record.program, record.folder))
    record.library = shutil.copy(record.library, record.folder)
    job = record.spawn(*play("mark first print ready wait mark last wait"), env=record.injection(path), path=path)
    until(lambda: job.count("mark"), "the first commit")
    away = program.rename(record.folder / "away")
    kill(*record.writers())
    until(lambda: "keeps dying" in job.stderr, "the job to notice")
    job.proceed()
    away.rename(program)
    until(lambda: job.count("mark") == 2, "a new writer")
    assert (job.finish().returncode, job.losses, job.report()["complete"]) == (0, {}, True)


def run_without_the_writer(record, job, last_word):
    """Lets the job go from "ready" to that word while its writer is stopped."""
    job.expect("ready")
    writer = record.stop_writer()
    try:
        job.proceed()
        job.expect(last_word)
    finally:
        os.kill(writer, signal.SIGCONT)


def test_a_stopped_writer_costs_counted_records_not_the_jobs_time(record, play):
    script = "init print ready wait repeat 40000 { launch empty } sync print done wait"
    job = record.start(*play(script), options=["--ring-size", "1M"])
    run_without_the_writer(record, job, "done")
    assert job.finish().returncode == 0
    assert set(job.losses) == {"ring_full"}
    assert job.count("kernel") + job.count("call") + job.losses["ring_full"] == 2 * 40000 + 1
    assert reported_losses(job.report()) == job.losses


def test_names_first_seen_while_the_ring_was_full_are_right_afterwards(record, play):
    flood = "repeat 100000 { mark flood } push late launch other sync pop print full wait"
    script = f"init print ready wait {flood} push late launch other pop sync"
    job = record.start(*play(script), options=["--ring-size", "1M"])
    run_without_the_writer(record, job, "full")
    until(lambda: job.count("mark") + job.losses.get("ring_full", 0) >= 100000, "the writer to catch up")
    assert kernels(job.finish())[-1] == ("other", ("late",))


def test_report_recovers_the_ring_when_job_and_writer_die_together(record, play):
    path = record.folder / "run"
    script = "repeat 10 { push step launch empty pop } sync wait repeat 15 { push step pop } print done wait"
    job = record.spawn(*play(script), env=record.injection(path), path=path)
    wait_for_kernels(job, 10)
    writer = record.stop_writer()
    job.proceed()
    job.expect("done")
    kill(job.process.pid)
    kill(writer)
    assert (job.finish().count("range"), job.stream.rows("end")) == (10, [])
    for _ in range(2):
        report = job.report()
        assert pick(report["scopes"], "name", "calls", "kernels") == [("step", 25, 10)]
        assert report["complete"] is False


def wait_for_a_commit(job):
    commits = job.count("clock")
    until(lambda: job.count("clock") > commits + 1, "the writer to commit")


def test_a_hang_is_still_explained_when_job_and_writer_die_together(record, play):
    path = record.folder / "run"
    command = play("push train launch empty sync spin 3000 print hanging sync")
    job = record.spawn(*command, env=record.injection(path) | HANG, path=path)
    job.expect("hanging")
    wait_for_a_commit(job)
    writer = record.stop_writer()
    kill(job.process.pid)
    kill(writer)
    report = job.finish().report()
    assert [call["name"].split("_")[0] for call in report["unfinished_calls"]] == ["cuCtxSynchronize"]
    assert pick(job.rows("range"), "scope", "duration_ns") == [(("train",), None)]
    assert reported_losses(report) == {"unfinished": 1}


def test_work_in_flight_when_the_writer_dies_is_in_an_unknown_scope(record, play):
    job = record.start(*play("push a spin 3000 pop print launched sync wait"), options=["-q"])
    job.expect("launched")
    wait_for_a_commit(job)
    kill(*record.writers())
    wait_for_kernels(job, 1)
    assert (kernels(job.finish()), job.losses) == ([("spin", ("(unknown)",))], {})


@pytest.mark.standin
def test_copies_and_memsets_that_never_finished_are_counted(record, play):
    run = record(*play("scratch spin 3000 repeat 10 { memset 1 64 copy pinned_in 64 } _exit 0"), env=HANG)
    assert (run.count("memset"), run.count("copy"), run.losses) == (0, 0, {"unfinished": 21})


@pytest.mark.standin
def test_a_long_kernel_keeps_its_time_beside_another_threads_work(record, play):
    busy = "thread { stream 2 repeat 200 { spin 10 stream_sync } }"
    run = record(*play(f"stream 2 stream 1 spin 2500 {busy} join sync"))
    assert (run.count("kernel"), run.losses, run.notes) == (201, {}, [])


@pytest.mark.standin
def test_work_far_behind_its_launches_is_not_counted_as_lost(record, play, without_thread_sanitizer):
    # More launches than the writer remembers are in before the first kernel's record.
    run = record(
        *play("push a spin 3000 repeat 270000 { launch empty } pop sync"),
        options=["--max-hold", "0", "--ring-size", "256M"],
    )
    report = run.report()
    assert (report["totals"]["kernels"], report["totals"]["lost"]) == (270001, 0)
    assert {scope["name"] for scope in report["scopes"]} <= {"a", "(unknown)"}
    assert report["totals"]["unscoped_kernels"] == 0
