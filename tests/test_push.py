"""`warptape push` and `--push`: the collector ends with exactly what was recorded, whatever happens on the way."""

import contextlib
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from checks import reported_losses
from collecting import Collector, assert_ran_unconfigured, files, segments, tls_front
from fleet_tapes import T0, Stream
from harness import PATIENCE_S, until

import tape

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"
WATCHED = Path(__file__).resolve().parent / "released/watched-tape"
# Each is a tenth of a second or so. WARPTAPE_TEST_SEED chooses other moments.
KILLS = int(os.environ.get("WARPTAPE_TEST_KILLS", "12"))
SEED = int(os.environ.get("WARPTAPE_TEST_SEED", "1"))


def chunk_ends(data):
    at, ends = 44, []
    while at < len(data):
        at += 52 + int.from_bytes(data[at + 12 : at + 16], "little")
        ends.append(at)
    return ends


def holds(collector, path):
    """The collector also keeps what the recording has aged or evicted since."""
    return segments(path).items() <= segments(collector.runs).items()


def await_senders(record):
    record.settle()
    until(lambda: not record.senders(), "the senders to end")


def test_a_late_job_name_and_a_runs_link_are_explained(record):
    with Collector(record).start() as collector:
        env = {"WARPTAPE_API_KEY": collector.new_key("write")}
        first, second = (record.warptape("push", EXAMPLE, collector.url, "--job", job, env=env) for job in "ab")
        assert first.stdout == second.stdout == f"{collector.url}/runs/a/\n"
        assert ["stays in its first run" in done.stderr for done in (first, second)] == [False, True]
        done = record.warptape("push", EXAMPLE, first.stdout.strip(), env=env)
        assert done.returncode == 1 and "give the address that `warptape serve` prints" in done.stderr
        assert "put a write key" not in done.stderr


def test_a_sender_takes_more_streams_than_it_may_open_files(record):
    recording = record.folder / "many"
    for number in range(1, 41):
        Stream(recording, number).end(T0)
    with Collector(record).start() as collector:
        sender = record.spawn("prlimit", "--nofile=32", record.program, "sender", recording, collector.url, "", "0")
        assert sender.process.wait(PATIENCE_S) == 0
        assert segments(collector.runs) == segments(recording)


@pytest.mark.usefixtures("without_thread_sanitizer")
def test_the_copy_follows_a_writer_that_cuts_back_and_ignores_worse_copies(record):
    whole, growing = segments(WATCHED), record.folder / "growing"
    (stream,) = (path.parent.name for path in WATCHED.rglob("9000000001.wts"))
    first, second, summaries = (f"{stream}/{number}.wts" for number in ("00000025", "00000026", "9000000001"))

    def push(files, status=0):
        shutil.rmtree(growing, ignore_errors=True)
        (growing / stream).mkdir(parents=True)
        for name, data in files.items():
            (growing / name).write_bytes(data)
        done = record.warptape("push", growing, collector.url)
        assert done.returncode == status, done.stderr
        return done.stderr

    def with_last_chunk_again(data):
        return data + data[chunk_ends(data)[-2] :]

    with Collector(record).start() as collector:
        middle = chunk_ends(whole[first])[8]
        push({first: whole[first][: middle + 60]})
        assert segments(collector.runs) == {first: whole[first][:middle]}
        uncommitted = {first: with_last_chunk_again(whole[first]), summaries: with_last_chunk_again(whole[summaries])}
        push(uncommitted)
        assert segments(collector.runs) == uncommitted
        replaced = whole[summaries] + whole[summaries][44 : chunk_ends(whole[summaries])[0]]
        push({first: whole[first], second: whole[second], summaries: replaced})
        assert segments(collector.runs) == {first: whole[first], second: whole[second], summaries: replaced}

        # What a power failure leaves of an append that was never acknowledged.
        (stored,) = collector.runs.glob(f"*/{stream}")
        (stored / "00000026.wts").write_bytes(whole[second][:5000] + bytes(300))
        (stored / "9000000001.wts").write_bytes(whole[summaries][:10])
        assert collector.push(WATCHED)["ended"]
        assert segments(collector.runs) == whole

        cuts = (stored / "cuts").stat().st_size
        last = f"{stream}/00000031.wts"
        push({first: uncommitted[first]})
        push({last: whole[last][: chunk_ends(whole[last])[8]], summaries: whole[summaries][:44]})
        assert "is damaged" in push({last: whole[last][:100] + b"rot" + whole[last][103:]}, status=1)
        assert collector.push(WATCHED)["sent_bytes"] == 0
        assert (segments(collector.runs), (stored / "cuts").stat().st_size) == (whole, cuts)


def test_a_follower_holds_back_the_commit_that_a_new_writer_might_cut(record):
    ((name, data),) = (item for item in segments(WATCHED).items() if item[0].endswith("31.wts"))
    *_, before_end, _ = chunk_ends(data)
    last_commit = data[44 : chunk_ends(data)[1]]
    file = record.folder / "growing" / name
    file.parent.mkdir(parents=True)
    with Collector(record).start() as collector:
        file.write_bytes(data[:before_end] + last_commit)
        written = time.monotonic()
        follower = record.spawn(record.program, "push", file.parents[1], collector.url, "--follow")
        sent = until(lambda: segments(collector.runs).get(name), "the first append")
        # After five seconds the writer is taken for dead.
        assert data[:before_end].startswith(sent) or time.monotonic() - written > 4
        with file.open("r+b") as out:
            out.seek(before_end)
            out.truncate()
            out.write(data[before_end:])
        assert follower.finish().returncode == 0
        assert segments(collector.runs) == {name: data}


def test_https_with_a_busy_front_and_no_secret_anywhere(record, play):
    with Collector(record) as collector, contextlib.ExitStack() as stack:
        front, failing, busy = (stack.enter_context(tls_front(collector, record.folder)) for _ in range(3))
        key, secret = collector.new_key("write"), "s3cr3t-of-the-job"
        collector.start()
        untrusted = record.warptape("push", WATCHED, front.url)
        assert (untrusted.returncode, "WARPTAPE_CA_FILE" in untrusted.stderr, front.times) == (1, True, [])
        trust = {"WARPTAPE_CA_FILE": front.certificate.name}
        keyless = record.warptape("push", WATCHED, front.url, env=trust)
        assert (keyless.returncode, "401" in keyless.stderr, len(front.times)) == (1, True, 1)

        env = trust | {"WARPTAPE_API_KEY": key, "HF_TOKEN": secret, "AWS_SECRET_ACCESS_KEY": secret}
        for said, shown in {f"unknown key {key}": "400;", "\x1b[2Jgone": "400: ?[2Jgone"}.items():
            front.script.append((400, {"error": said}))
            assert shown in record.warptape("push", WATCHED, front.url, env=env).stderr

        # Each of these waits for a second or two, so they do it together.
        command = ["sh", "-c", '"$@"', key, *play("launch empty sync wait")]
        job = record.start(*command, options=["--push", front.url, "--push-wait", "1m", "--job", "safe"], env=env)
        (record.folder / "key").write_text(f"{key}\n")
        failing.script += [503, 502, "pass", "pass", "drop", "drop"]
        busy.script += [429]
        pushes = [
            record.spawn(record.program, "push", path, each.url, "--api-key-file", "key", env=trust)
            for path, each in ((WATCHED, failing), (EXAMPLE, busy))
        ]
        assert [each.process.wait(PATIENCE_S) for each in pushes] == [0, 0]
        pauses = [each.times[i + 1] - each.times[i] for each, i in ((failing, 0), (failing, 1), (busy, 0))]
        assert (pauses[0] >= 0.125, pauses[1] >= 0.25, pauses[2] >= 1, failing.script) == (True, True, True, []), pauses
        pushed = {name: data for run in collector.runs.glob("run-*") for name, data in segments(run).items()}
        assert pushed == segments(WATCHED) | segments(EXAMPLE)

        until(
            lambda: sum(stream.count("kernel") for stream in tape.read(collector.runs / "safe")),
            "the running job's kernel",
        )
        arguments = b"".join(Path(f"/proc/{pid}/cmdline").read_bytes() for pid in record.writers())
        assert job.finish().returncode == 0
        assert holds(collector, job.path)
        await_senders(record)
        written = [*files(job.path).values(), *files(collector.data).values()]
        strings = [text for stream in tape.read(job.path) for part in stream.segments for text in part.strings]
        seen = str([arguments, written, strings, job.stderr, collector.run.stderr])
        assert ("launch empty sync" in seen, key in seen, secret in seen) == (True, False, False)

        leaky = record.warptape("record", "--push", front.url.replace("//", f"//me:{key}@"), "--", "true")
        assert (leaky.returncode, key in leaky.stderr) == (2, False)


@pytest.mark.standin
def test_a_profile_is_pushed_whole(record, play):
    with Collector(record).start() as collector:
        options = ["--push", collector.url, "--push-wait", "1m", "--job", "j", "-k", "add"]
        script = play("alloc device 8 repeat 3 { add } sync")
        run = record(*script, mode="profile", options=options, env={"STANDIN_REAL_MEMORY": 1})
        assert (run.returncode, segments(collector.runs)) == (0, segments(run.path))
        assert any(stream.count("metric") for stream in tape.read(collector.runs / "j"))


def test_a_stuck_collector_holds_up_nothing_and_loses_nothing(record, play):
    with Collector(record).start() as collector:
        collector.run.process.send_signal(signal.SIGSTOP)
        options = ["--push", collector.url, "--job", "configured", "--config-name", "fleet"]
        configured = record.start("env", options=options)
        options = ["--push", collector.url, "--job", "patient", "--history", "64K"]
        watched = record.watch(*play("repeat 3000 { noise }"), options=options)
        path = record.folder / "own"
        own = record.spawn(
            *play(f"begin {path} {{ push={collector.url} job=own }} repeat 5 {{ note n }} stop", "play_api"), path=path
        )
        monitor = record.folder / "monitor"
        flags = ["--listen", "off", "--duration", "1ms", "--push", collector.url]
        monitored = record.warptape("monitor", "-o", monitor, *flags)
        assert [run.returncode for run in (watched, configured.finish(), own.finish(), monitored)] == [0] * 4
        assert_ran_unconfigured(configured, "without the remote configuration 'fleet'")
        assert (segments(collector.runs), watched.stream.segments[0].sequence) == ({}, 1)
        collector.run.process.send_signal(signal.SIGCONT)
        await_senders(record)
        assert segments(collector.runs) == {
            name: data
            for each in (watched.path, configured.path, path, monitor)
            for name, data in segments(each).items()
        }
        assert {run.name for run in collector.runs.iterdir()} == {
            "patient",
            "configured",
            "own",
            f"monitor-{os.uname().nodename}",
        }
        assert tape.read(collector.runs / "own")[0].count("mark") == 5


@pytest.mark.usefixtures("without_thread_sanitizer")
def test_what_is_unsent_is_evicted_last_and_then_counted(record, play):
    """Two processes share a budget, and only the second reaches the collector, until it is over."""
    with Collector(record).start() as collector:
        path = record.folder / "run"
        env = record.injection(path) | {
            "WARPTAPE_JOB": "j",
            "WARPTAPE_MAX_SIZE": "256K",
            "WARPTAPE_PUSH": collector.url,
        }
        script = "repeat 500 { noise } wait repeat 5000 { noise }"
        early = record.spawn(*play(script), env=env | {"WARPTAPE_API_KEY_FILE": "absent"}, path=path)
        until(lambda: early.count("mark") == 500 and "absent" in early.stderr, "the job to be told")
        (stream,) = path.iterdir()
        until((stream / "00000002.wts").exists, "the first segment to be closed")

        late = record.spawn(*play("repeat 1200 { noise } wait repeat 1200 { noise }"), env=env, path=path)
        for count in (1200, 2400):
            until(lambda: sum(s.events for s in tape.read(collector.runs / "j")) == count, "the marks")  # noqa: B023
            late.process.stdin.close()
        late.process.wait()
        assert [each.segments[0].earlier > 0 for each in early.streams] == [False, True]

        collector.push(stream)
        early.finish()
        collector.push(path)
        await_senders(record)
        stored = sum(each.events for each in tape.read(collector.runs / "j"))
        assert reported_losses(collector.report("j")) == {"evicted": 7900 - stored}


@pytest.mark.standin
def test_kills_at_random_moments_end_with_exactly_the_recorded_records(record, play):
    chance = random.Random(SEED)
    with Collector(record, "--max-body", "8K").start() as collector:

        def start(mode, *options):
            script = f"tally {record.folder / mode} meanwhile 5 {{ repeat 8 {{ launch empty noise }} }} sync"
            return record.start(*play(script), mode=mode, options=["--push", collector.url, "--job", mode, *options])

        jobs = {"record": start("record"), "watch": start("watch", "--history", "64K")}
        until(lambda: all(job.path.exists() and job.streams for job in jobs.values()), "the jobs")

        def follow():
            return [record.spawn(record.program, "push", job.path, collector.url, "--follow") for job in jobs.values()]

        def kill_followers():
            for follower in followers:
                follower.process.kill()

        followers = follow()
        victims = ["writer", *(["collector", "sender", "follower"] * KILLS)[: KILLS - 1]]
        for victim in chance.sample(victims, KILLS):
            time.sleep(chance.uniform(0, 0.2))
            if victim == "collector":
                collector.kill()
                collector.start()
            elif victim == "follower":
                kill_followers()
                followers = follow()
            for pid in {"writer": record.writers, "sender": record.senders}.get(victim, list)():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        kill_followers()
        assert [job.finish().returncode for job in jobs.values()] == [0, 0]
        await_senders(record)

        for mode, job in jobs.items():
            assert holds(collector, job.path)
            launched = int.from_bytes((record.folder / mode).read_bytes(), "little")
            here, there = job.report(), collector.report(mode)
            assert (there["totals"], there["complete"]) == (here["totals"], True)
            assert (there["totals"]["launches"], there["totals"]["lost"]) == (launched, 0)
            (stream,) = (each for each in tape.read(collector.runs / mode) if each.labels["role"] == "process")
            assert len(stream.rows("mark")) == launched
