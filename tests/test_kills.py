"""SIGKILL at random moments: 200 of jobs, and 40 of writers. Under a sanitizer it is a tenth of that.

WARPTAPE_TEST_SEEDS=10 makes ten times as many.
"""

import contextlib
import os
import random
import signal
from collections import Counter

import pytest
from checks import calls, launches, pick, reported_losses
from faults import RECORDS_OF_A_STEP, STEP, Faults, in_both_modes

import tape

pytestmark = pytest.mark.standin
seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("WARPTAPE_TEST_SEEDS", "1"))))
SMALL = {"WARPTAPE_RING_SIZE": "2M"}


@pytest.fixture
def batch(build):
    """How many jobs run at once."""
    return 20 if "WARPTAPE_SANITIZE:STRING=\n" in (build / "CMakeCache.txt").read_text() else 2


def gather(record, jobs):
    """Finishes what killed writers have left, and gives each job's stream, or None."""
    for job in jobs:
        job.process.wait(30)
    record.settle()
    # A ring that its job did not live to finish cannot be told from a new one but by its age.
    for ring in record.rings.iterdir():
        with contextlib.suppress(FileNotFoundError):  # a writer that was only just starting has finished it
            os.utime(ring, (0, 0))
    record.settle()
    report = jobs[0].report()
    streams = {int(stream.labels["pid"]): stream for stream in tape.read(jobs[0].path)}
    assert reported_losses(report) == sum((Counter(stream.losses) for stream in streams.values()), Counter())
    return [streams.get(job.process.pid) for job in jobs]


def lead_to_death(chance, first):
    """A script that is killed as the recording starts, or else flat out, before or after some commits."""
    flat_out = f"repeat 1000000000 {{ {STEP} }}"
    if not first and chance.random() < 0.2:
        return f"doom {chance.randrange(6000)} {flat_out}"
    return f"{STEP} repeat {chance.randrange(15)} {{ sleep 50 {STEP} }} doom {chance.randrange(300)} {flat_out}"


@in_both_modes
@pytest.mark.parametrize("part", range(5))
@seeded
def test_a_killed_job_leaves_each_launch_stored_or_counted(record, play, batch, mode, part, seed):
    chance, output = random.Random(f"{mode} {part} {seed}"), record.folder / "run"
    output.mkdir()
    env = (record.watch_injection if mode == "watch" else record.injection)(output) | SMALL
    tallies = [record.folder / f"tally{i}" for i in range(batch)]
    scripts = [f"tally {tally} {lead_to_death(chance, tally == tallies[0])}" for tally in tallies]
    jobs = [record.spawn(*play(script), env=env, path=output) for script in scripts]
    for job, tally, stream in zip(jobs, tallies, gather(record, jobs), strict=True):
        assert (job.returncode, job.stderr) == (-signal.SIGKILL, "")
        returned = int.from_bytes(tally.read_bytes(), "little")
        if not stream:
            assert returned == 0
            continue
        scopes = pick(calls(stream, "launch"), "scope") if mode == "record" else [s for _, s in launches(stream)]
        # The last step may have begun, and its call may not have returned, or submitted its kernel.
        assert returned <= len(scopes) <= stream.count("range") <= returned + 1, job.process.args
        assert set(scopes) <= {("step",)}
        if mode == "record":
            assert returned <= stream.count("kernel") + stream.losses.get("unfinished", 0) <= len(scopes)
        assert set(stream.losses) <= ({"unfinished"} if mode == "record" else set())
        assert pick(stream.rows("end"), "ending") == [2]


@in_both_modes
@seeded
def test_a_writer_killed_in_a_commit_neither_doubles_nor_hides_a_record(record, play, batch, mode, seed):
    chance, faults = random.Random(f"{mode} {seed}"), Faults(record)
    # Every writer makes two writes or more, the last as its job ends.
    orders = [
        faults.orders(writes_left=chance.randint(1, 2), kill_delay_us=chance.randrange(150)) for _ in range(batch)
    ]
    orders[0].writes_left = 1  # so one is surely killed before it closes its tape
    rounds = [chance.randint(1, 30) for _ in orders]
    scripts = [f"push all repeat {n} {{ repeat 5 {{ {STEP} }} sleep 30 }} sync pop print done" for n in rounds]
    jobs = [faults.start(play(script), mode, own, **SMALL) for script, own in zip(scripts, orders, strict=True)]
    streams = gather(record, jobs)
    for job, own, count, stream in zip(jobs, orders, rounds, streams, strict=True):
        assert (job.returncode, job.stdout, own.writes_left) == (0, "done\n", 0)
        assert (stream.events, stream.losses) == (RECORDS_OF_A_STEP[mode] * 5 * count + 2, {})
        assert Counter(pick(stream.rows("range"), "scope")) == {("all",): 1, ("all", "step"): 5 * count}
        assert pick(stream.rows("end"), "ending") == [1]
    assert any("writer" in pick(stream.rows("note"), "topic") for stream in streams)
