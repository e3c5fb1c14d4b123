"""Size and age limits, and a full disk."""

import shutil
import subprocess
from pathlib import Path

import pytest
from checks import kernels, only_note, pick, reported_losses
from harness import until

import tape

MIB = 1 << 20


def size(path):
    return sum(file.stat().st_size for file in path.rglob("*.wts"))


def test_the_size_limit_evicts_the_oldest_and_counts_it(record, play):
    run = record(*play("mark first repeat 30000 { noise } mark last"), options=["--max-size", "1M"])
    assert MIB // 4 < size(run.path) <= MIB
    stream, names = run.stream, pick(run.rows("mark"), "name")
    assert ("first" in names, names[-1]) == (False, "last")
    evicted = stream.segments[0].earlier
    assert evicted + stream.events == 30002
    assert reported_losses(run.report()) == {"evicted": evicted}


def test_the_size_limit_is_for_all_processes_together(record, play):
    run = record(*play("repeat 3 { fork { repeat 10000 { noise } } } join"), options=["--max-size", "1M"])
    assert size(run.path) <= MIB
    assert [stream.segments[0].earlier + stream.events for stream in run.streams] == [10000] * 3


def test_the_size_limit_spares_earlier_runs(record, play):
    earlier = record(*play("repeat 5000 { noise }"))
    run = record(*play("repeat 20000 { noise }"), options=["--max-size", "1M"], path=earlier.path)
    assert [stream.segments[0].earlier > 0 for stream in run.streams] == [False, True]


def test_a_segment_stands_alone(record, play):
    setup = "name_thread main push outer stream 1 capture 0 { push layer launch mangled pop } replay 0 sync"
    job = record.start(
        *play(f"{setup} wait repeat 20000 {{ noise }} print flooded wait replay 0 sync wait pop"),
        options=["--max-size", "1M"],
        env={"RANK": 3},
    )
    until(lambda: job.count("kernel"), "the first kernel")
    job.proceed()
    job.expect("flooded")
    until(lambda: any(s.segments[0].earlier + s.events > 20000 for s in job.streams), "the marks to be stored")
    job.proceed()
    stream = job.finish().stream
    (kept,) = [segment for segment in stream.segments if segment.rows("kernel")]
    assert kept.sequence > 1
    for file in job.path.rglob("*.wts"):
        if file != kept.path:
            file.unlink()
    assert kernels(job) == [("_ZN4demo5scaleIfLi4EEEvPT_", ("outer", "layer"))]
    assert job.stream.labels == stream.labels
    assert job.stream.labels["rank"] == "3"
    assert pick(job.rows("device"), "device") == [0]
    assert "main" in pick(job.rows("thread"), "name")
    assert pick(job.rows("open_range"), "scope") == [("outer",)]
    assert job.report()["totals"]["kernels"] == 1


def test_the_age_limit_evicts_old_segments_and_counts_them(record, play):
    job = record.start(*play("mark first meanwhile 20 { mark tick }"), options=["--max-age", "1s"])
    until(lambda: any(stream.segments[0].earlier for stream in job.streams), "an eviction")
    stream = job.finish().stream
    assert set(pick(stream.rows("mark"), "name")) == {"tick"}
    assert stream.segments[0].earlier + stream.events == 1 + int(job.expect("rounds"))
    assert reported_losses(job.report()) == {"evicted": stream.segments[0].earlier}


def test_chunk_headers_describe_their_rows(record, play):
    run = record(*play("scratch repeat 200 { push step launch empty memset 0 64 mark m pop } sync"))
    timed = [(s, chunk) for s in run.stream.segments for chunk in s.chunks if chunk.kind in ("kernel", "call", "range")]
    assert {chunk.kind for _, chunk in timed} == {"kernel", "call", "range"}
    for segment, chunk in timed:
        spans = pick(list(segment.chunk_rows(chunk)), "start_ns", "duration_ns")
        assert (chunk.role, chunk.earliest_ns) == (tape.EVENT, min(start for start, _ in spans))
        assert (chunk.latest_ns, chunk.summary) == (max(map(sum, spans)), sum(duration for _, duration in spans))
    for segment in run.stream.segments:
        assert segment.path == run.path / f"{segment.run:08x}-{segment.stream:016x}/{segment.sequence:08}.wts"
        assert not segment.torn


def test_below_the_free_space_reserve_records_are_counted_as_lost(record, play):
    run = record(*play("init repeat 1000 { mark m } print done"), options=["-q", "--min-free", "1000000G"])
    assert (run.returncode, run.stdout) == (0, "done\n")
    only_note(run, "disk")
    assert (run.stream.events, run.losses) == (0, {"disk_full": 1000})


@pytest.fixture
def on_small_disk(record):
    """Runs a shell script that has a 1 MiB file system at ./disk, in a mount namespace of its own."""
    (record.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1m tmpfs disk"
    probe = ["unshare", "-rm", "sh", "-c", mount]
    if not shutil.which("unshare") or subprocess.run(probe, cwd=record.folder, capture_output=True).returncode:
        pytest.skip("mounting is not allowed here")
    return lambda script, *words, **how: record.spawn(*probe[:-1], f"{mount} && {script}", "sh", *words, **how)


def test_storing_resumes_when_a_full_disk_has_room_again(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "disk/run", "--min-free", "0", "--"]
    script = "init mark first wait repeat 2000 { noise } wait meanwhile 20 { mark again }"
    job = on_small_disk('"$@"; echo status $?; cp -r disk/run copy', *launcher, *play(script))
    disk = Path(f"/proc/{job.process.pid}/cwd/disk")
    job.path = disk / "run"
    until(lambda: job.count("mark"), "the first mark")
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 * MIB))
    job.proceed()
    until(lambda: job.stderr, "a warning")
    (disk / "filler").unlink()
    job.proceed()
    until(lambda: "again" in pick(job.rows("mark"), "name"), "storing to resume")
    job.path = record.folder / "copy"
    assert job.finish().expect("status") == "0"
    only_note(job, "disk")
    assert set(job.losses) == {"disk_full"}
    assert job.count("mark") + job.losses["disk_full"] == 2001 + int(job.expect("rounds"))
    assert reported_losses(job.report()) == job.losses


def test_a_disk_that_is_full_from_the_start_does_not_stop_the_job(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "disk/run", "--"]
    job = on_small_disk('cat /dev/zero > disk/filler 2> /dev/null; "$@"', *launcher, *play("mark m print done exit 3"))
    assert (job.finish().returncode, job.stdout) == (3, "done\n")
    assert "disk" in job.stderr


def test_no_room_for_the_ring_does_not_stop_the_job(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "run", "--ring-dir", "disk", "--"]
    job = on_small_disk('"$@" && ls disk', *launcher, *play("repeat 100000 { mark m } print done"))
    assert (job.finish().returncode, job.stdout) == (0, "done\n")
    assert "ring" in job.stderr.splitlines()[0]


def test_a_ring_fits_on_a_file_system_without_a_limit(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "run", "--ring-dir", "disk", "--"]
    job = on_small_disk(
        'mount -t ramfs ramfs disk && "$@"', *launcher, *play("init mark m"), path=record.folder / "run"
    )
    assert (job.finish().returncode, job.stderr, job.count("mark")) == (0, "", 1)


def test_a_small_dev_shm_is_left_to_the_job(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "run", "--"]
    env = {"WARPTAPE_RING_DIR": None, "TMPDIR": record.rings}
    script = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && "$@"'
    job = on_small_disk(script, *launcher, *play("init mark m print ready wait"), env=env, path=record.folder / "run")
    job.expect("ready")
    assert len(list(record.rings.iterdir())) == 1
    assert (job.finish().returncode, job.stderr, job.count("mark")) == (0, "", 1)


def test_with_no_place_for_a_ring_the_job_runs_and_hears_the_remedy(record, play, on_small_disk):
    env = record.injection("/absent") | {"WARPTAPE_RING_DIR": None, "TMPDIR": None}
    if record.build.is_relative_to("/tmp") or record.build.is_relative_to("/dev/shm"):
        pytest.skip("the build would be hidden")
    script = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && mount -t tmpfs -o ro tmpfs /tmp && "$@"'
    job = on_small_disk(script, *play("mark m print done"), env=env)
    assert (job.finish().returncode, job.stdout) == (0, "done\n")
    assert "name a local directory in WARPTAPE_RING_DIR" in job.stderr


def test_a_disk_that_stays_full_still_gets_the_note_the_count_and_the_end(record, play, on_small_disk):
    launcher = [record.program, "record", "-q", "-o", "disk/run", "--min-free", "0", "--"]
    job = on_small_disk('"$@"; cp -r disk/run copy', *launcher, *play("init mark first wait repeat 2000 { noise }"))
    disk = Path(f"/proc/{job.process.pid}/cwd/disk")
    job.path = disk / "run"
    until(lambda: job.count("mark"), "the first mark")
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 * MIB))
    job.path = record.folder / "copy"
    only_note(job.finish(), "disk")
    assert job.count("mark") + job.losses["disk_full"] == 2001
    assert pick(job.stream.rows("end"), "ending") == [1]


def test_the_names_of_records_that_are_not_stored_take_no_room(record, play):
    run = record(*play("repeat 5000 { noise }"), options=["-q", "--min-free", "1000000G"])
    assert run.losses == {"disk_full": 5000}
    assert sum(file.stat().st_size for file in run.path.rglob("*.wts")) < 8192
