"""What adds up, or goes stale, in a job that runs for weeks."""

import os
import resource

import pytest
from checks import only_note, pick, reported_losses
from harness import until

pytestmark = pytest.mark.standin


def test_workers_that_have_ended_do_not_take_the_size_limit(record, play):
    limit, workers, marks = 256 << 10, 48, 70
    script = f"repeat {workers // 4} {{ repeat 4 {{ fork {{ repeat {marks} {{ noise }} }} }} join }}"
    run = record(*play(script), options=["-q", "--max-size", limit, "--ring-size", "1M"])
    assert sum(file.stat().st_size for file in run.path.rglob("*.wts")) <= limit
    assert [stream.segments[0].earlier + stream.events for stream in run.streams] == [marks] * workers
    assert reported_losses(run.report()) == {"evicted": workers * marks - run.count("mark")}


def test_a_segment_that_reaches_the_file_size_limit_is_followed_by_another(record, play, without_thread_sanitizer):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1700 << 10, 1700 << 10))  # just enough for the ring

    script = "init meanwhile 10 { repeat 500 { noise } } mark last"
    job = record.start(*play(script), options=["-q", "--ring-size", "1M"], preexec_fn=limit_files)
    until(lambda: list(job.path.rglob("00000002.wts")), "a second segment")
    assert job.finish().returncode == 0
    assert "too large" in only_note(job, "disk")
    assert job.count("mark") + sum(job.losses.values()) == 500 * int(job.expect("rounds")) + 1


def test_many_notes_do_not_make_each_commit_a_segment(record, play):
    notes = " ".join(f"warn topic {i}{'x' * 900}" for i in range(320))
    run = record.watch(*play(f"{notes} repeat 10 {{ note m flush }}", "play_api"), options=["-q"])
    assert (len(run.stream.rows("note")), run.count("mark")) == (320, 10)
    assert len(run.stream.segments) <= 2


def test_a_ring_in_use_never_looks_old_to_a_cleaner(record, play):
    job = record.start(*play("mark m print ready wait"))
    job.expect("ready")
    (ring,) = record.rings.iterdir()
    os.utime(ring, (0, 0))
    until(lambda: ring.stat().st_atime and ring.stat().st_mtime, "the ring to be touched")
    assert pick(job.finish().rows("mark"), "name") == ["m"]


def test_only_an_old_ring_that_was_never_finished_is_cleared_away(record, play):
    contents = {"empty": b"", "blank": bytes(4096), "new": bytes(4096), "of_another_release": b"\1" * 4096}
    for name, content in contents.items():
        (record.rings / f"warptape-{name}.ring").write_bytes(content)
        if name != "new":
            os.utime(record.rings / f"warptape-{name}.ring", (0, 0))
    record(*play("mark m"))
    record.settle()
    left = sorted(record.rings.iterdir())
    for ring in left:
        ring.unlink()
    assert [ring.name for ring in left] == ["warptape-new.ring", "warptape-of_another_release.ring"]
