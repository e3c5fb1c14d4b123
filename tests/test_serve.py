"""`warptape serve`: its list of runs, its viewer, its keys and its limits."""

import base64
import contextlib
import hashlib
import json
import os
import socket
import time
import zlib
from pathlib import Path

from collecting import Collector, segments
from harness import PATIENCE_S, until

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"
WATCHED = Path(__file__).resolve().parent / "released/watched-tape"
NAME, SEGMENT = max(segments(EXAMPLE).items(), key=lambda item: len(item[1]))
TAPES = "/api/v1/tapes"


def put(collector, name, body, offset=0, query="", **how):
    tail = zlib.crc32(SEGMENT[max(0, offset - 4096) : offset])
    path = f"{TAPES}/{name}?offset={offset}&tail={tail}&checksum={zlib.crc32(body)}{query}"
    return collector.ask(path, "PUT", body, **how)[0]


def connect(stack, collector, sent):
    peer = stack.enter_context(socket.create_connection(("127.0.0.1", collector.port), PATIENCE_S))
    peer.sendall(sent)
    return peer


def test_ranks_are_joined_listed_and_shown(record, play):
    job = "../<b>big</b> job"
    with Collector(record).start() as collector:
        (example,) = collector.push(EXAMPLE)["runs"]
        for rank in (1, 0):
            run = record(*play(f"repeat {3 + rank} {{ launch empty }} sync"), env={"RANK": rank, "SLURM_JOB_ID": job})
            (name,) = collector.push(run.path)["runs"]
        again = collector.push(run.path, "--job", "another")
        assert (again["streams"], again["sent_bytes"], again["runs"], again["ended"]) == (2, 0, [name], True)
        assert {path.name for path in collector.runs.iterdir()} == {name, example}
        assert collector.report(name)["totals"]["kernels"] == 7

        newest, oldest = collector.ask("/api/v1/runs")[1]["runs"]
        host = run.stream.labels["host"]
        expected = {"name": name, "job": job, "state": "ended", "processes": 2, "ranks": 2, "hosts": [host]}
        assert {key: newest[key] for key in expected} == expected
        assert [stream["rank"] for stream in newest["streams"] if stream["role"] == "process"] == [0, 1]
        assert newest["last_ns"] == run.launcher.rows("end")[0]["time_ns"]
        assert (oldest["name"], "job" in oldest) == (example, False)
        for query, names in {
            "job=*big*": [name],
            f"job={example}&host=": [example],
            f"host={oldest['hosts'][0]}&until={oldest['start_ns']}": [example],
            "host=elsewhere": [],
            f"since={newest['start_ns']}": [name],
            "since=2001-02-03T04:05&limit=1": [name],
            "until=2001-02-03": [],
            "skip=1": [example],
        }.items():
            found = collector.ask(f"/api/v1/runs?{query}")[1]
            assert ([each["name"] for each in found["runs"]], found["more"]) == (names, "limit" in query), query
        assert collector.ask("/api/v1/runs?since=yesterday")[0] == 400

        page = collector.ask("/?host=%22%3E%3Cb%3E")[1] + collector.ask("/")[1]
        assert (f'href="runs/{name}/"' in page, "&#60;b&#62;big" in page, "<b>" in page) == (True, True, False)
        assert collector.ask(f"/runs/{name}")[0] == 303
        assert "main.js" in collector.ask(f"/runs/{name}/")[1]

        def shown_ranks():
            collector.ask(f"/runs/{name}/")
            state = collector.ask(f"/runs/{name}/state")[1]
            return state["reported"] and state["indexed"] and sorted(process["rank"] for process in state["processes"])

        assert until(shown_ranks, "the viewer") == [0, 1]
        collector.push(record(*play("mark m"), env={"RANK": 2, "SLURM_JOB_ID": job}).path)
        until(lambda: shown_ranks() == [0, 1, 2], "the reloaded page to show the new rank")


def test_keys_are_hashed_separate_and_needed_off_loopback(record):
    with Collector(record) as collector:
        refused = record.warptape("serve", collector.data, "--listen", "0.0.0.0", "--port", collector.port)
        assert (refused.returncode, refused.stdout, "--new-key" in refused.stderr) == (2, "", True)
        assert record.warptape("serve", collector.data, "--keys", "absent").returncode == 1
        collector.start()
        assert collector.ask("/", Host="rebound.invalid")[0] == 403
        assert put(collector, NAME, SEGMENT, Origin="http://page.invalid") == 403

        read, write, keys = collector.new_key("read"), collector.new_key("write"), collector.data / "keys"
        hashes = [line.split()[:2] for line in keys.read_text().splitlines()]
        assert hashes == [
            [kind, hashlib.sha256(key.encode()).hexdigest()] for kind, key in (("read", read), ("write", write))
        ]
        assert keys.stat().st_mode & 0o077 == 0
        assert [put(collector, NAME, SEGMENT, key=key) for key in (None, hashes[1][1], read, write)] == [
            401,
            401,
            403,
            200,
        ]
        (run,) = collector.runs.iterdir()
        for path in ("/", "/api/v1/runs", f"/runs/{run.name}/", f"/runs/{run.name}/state"):
            assert [collector.ask(path, key=key)[0] for key in (None, write, read)] == [401, 403, 200]
        assert collector.ask("/", Authorization=f"Basic {base64.b64encode(f'me:{read}'.encode()).decode()}")[0] == 200
        assert (collector.ask("/", X_API_Key=read)[0], collector.ask("/health")[0]) == (200, 200)

        own = ["k" * length for length in (55, 56, 64, 130)]
        keys.write_text("".join(f"read {hashlib.sha256(key.encode()).hexdigest()}\n" for key in own) + f"read {read}\n")
        assert [collector.ask("/", key=key)[0] for key in (*own, read)] == [200, 200, 200, 200, 401]
        assert ("keys, line 5" in collector.run.stderr, read in collector.run.stderr) == (True, False)
        keys.unlink()
        assert collector.ask("/")[0] == 401


def test_bad_names_and_bytes_are_refused_and_stored_nowhere(record):
    stream = NAME.split("/")[0]
    with Collector(record).start() as collector:
        before = set(collector.data.rglob("*"))
        for name in ("../../x/00000001.wts", f"{stream}/../keys", f"{stream}/%2e%2e", f"{stream}/1.wts", stream, ""):
            assert put(collector, name, SEGMENT) == 400
        for path in ("/runs/../", "/runs/%2e%2e/state", "/runs/absent/", "/runs//", "/lock"):
            assert collector.ask(path)[0] == 404
        assert put(collector, f"{stream}/00000002.wts", SEGMENT) == put(collector, NAME, b"x" * 100) == 400
        assert put(collector, NAME, SEGMENT[:8] + b"\x63" + SEGMENT[9:]) == 400
        assert put(collector, NAME, SEGMENT[100:], 100) == 409
        assert collector.ask(f"{TAPES}/{NAME}?offset=0&checksum=1", "PUT", SEGMENT)[0] == 409
        assert collector.ask(f"{TAPES}/{NAME}", "DELETE")[0] == 405
        assert set(collector.data.rglob("*")) == before

        assert [put(collector, NAME, SEGMENT[:100], query="&job=../..") for _ in range(2)] == [200, 409]
        assert put(collector, NAME, SEGMENT[100:], 100) == 200
        assert segments(collector.runs) == segments(record.folder) == {NAME: SEGMENT}
        second = record.warptape("serve", collector.data, "--port", 0)
        assert (second.returncode, "another collector" in second.stderr) == (1, True)


def test_the_limits_hold_and_senders_fit_in(record):
    limits = ["--max-body", "16K", "--max-buffered", "32K", "--max-connections", 3]
    with Collector(record, *limits).start() as collector:
        with contextlib.ExitStack() as stack:
            replies = [connect(stack, collector, b"GET /health HTTP/1.1\r\n\r\n").recv(4096) for _ in range(4)]
            assert [reply.split()[1] for reply in replies] == [b"200", b"200", b"200", b"429"]
            assert b"Retry-After: 1\r\n" in replies[3]
        until(lambda: collector.ask("/health")[0] == 200, "room for a connection")
        with contextlib.ExitStack() as stack:
            for _ in range(2):
                connect(stack, collector, b"PUT / HTTP/1.1\r\nContent-Length: 16000\r\n\r\n" + bytes(15000))
            until(lambda: collector.ask("/health", "PUT", bytes(3000))[0] == 429, "the buffers to be full")
        until(lambda: put(collector, NAME, bytes(17000)) == 413, "a body that is too large to be refused")
        assert len(SEGMENT) > 16 << 10
        collector.push(EXAMPLE)
        assert segments(collector.runs) == segments(EXAMPLE)

    with Collector(record, "--min-free", "1000T").start() as full:
        done = record.warptape("push", WATCHED, full.url, "--patience", 0)
        assert (done.returncode, "507" in done.stderr, "--min-free" in done.stderr) == (1, True, True)


def test_a_client_without_a_write_key_takes_no_buffer_and_no_place(record):
    with Collector(record, "--max-body", "1M", "--max-buffered", "2M", "--max-connections", 40) as collector:
        read, write = collector.new_key("read"), collector.new_key("write")
        collector.start()

        def head(key=None):
            return b"PUT / HTTP/1.1\r\nx-api-key:  %s \r\nContent-Length: 900000\r\n\r\n" % (key or "").encode()

        # No body is ever finished, so each of these answers comes before it.
        health = b"GET /health HTTP/1.1\r\nX-API-Key: %s\r\n\r\n" % write.encode()
        for sent, status in {
            head() + bytes(20000): b"401",
            head(read) + bytes(20000): b"403",
            head() + b"a:b\n" * 200: b"401",
            b"GET / HTTP/1.1\r\n" + b"a:b\n" * 200: b"431",
            health + head() + bytes(20000): b"401",
        }.items():
            with contextlib.ExitStack() as stack:
                replies = connect(stack, collector, sent).makefile("rb").read()
                assert replies.rpartition(b"HTTP/1.1 ")[2][:3] == status, replies

        with contextlib.ExitStack() as stack:
            # More unfinished bodies than there are turns.
            senders = [connect(stack, collector, health + head(write) + bytes(20000)) for _ in range(20)]
            assert [sender.recv(4096)[9:12] for sender in senders] == [b"200"] * 20
            strangers = [connect(stack, collector, head()) for _ in range(21)]
            assert strangers[0].recv(4096)[9:12] == b"429"
            assert put(collector, NAME, SEGMENT, key=write) == 200
            senders[0].sendall(bytes(880000))
            assert senders[0].recv(4096)[9:12] == b"405"


def test_nothing_is_acknowledged_before_it_is_synced(record, build):
    stream, failing = NAME.split("/")[0], record.folder / "failing"
    event = json.dumps({"data": json.dumps({"type": "job_start", "session_id": "s", "pid": 7, "ts_ns": 1})})

    def statuses(patterns, request):
        """With each of the paths failing to sync, and then with none."""
        for pattern in patterns:
            failing.symlink_to(pattern)
            yield request()
            failing.unlink()
        yield request()

    with Collector(record).start(record.preloading(build / "tests/programs/libfailing_sync.so")) as collector:
        names = ["*.wts", f"*/{stream}", "*/runs/j", "*/runs", "*/streams"]
        assert [*statuses(names, lambda: put(collector, NAME, SEGMENT[:100], query="&job=j"))] == [500] * 5 + [200]
        assert [*statuses(names[:1], lambda: put(collector, NAME, SEGMENT[100:], 100))] == [500, 200]
        assert [*statuses(names, lambda: collector.ask(f"{TAPES}/{NAME}")[0])] == [500] * 5 + [200]
        assert segments(collector.runs) == {NAME: SEGMENT}

        index = collector.data / "gpufl/s/index"

        def post():
            return collector.ask("/api/v1/events/job_start", "POST", event)[0], index.stat().st_size > 0

        names = ["*/data", "*/gpufl", "*/gpufl/s", "*.log.gz", "*/index"]
        assert [*statuses(names, post)] == [(500, False)] * 5 + [(200, True)]


def test_old_segments_and_runs_expire(record):
    with Collector(record).start() as collector:
        (old,), (new,) = (collector.push(path)["runs"] for path in (EXAMPLE, WATCHED))
    stay = {
        name for name in segments(WATCHED) if name.endswith(("30.wts", "31.wts", "9000000001.wts")) or "-a44a" in name
    }
    for path in (collector.runs / old, *collector.runs.rglob("*.wts")):
        if path.name != "00000030.wts":
            os.utime(path, (time.time() - 7200,) * 2)
    with Collector(record, "--max-age", "1h").start() as collector:
        until(lambda: set(segments(collector.runs)) == stay, "the old segments to go")
        until(lambda: [run["name"] for run in collector.ask("/api/v1/runs")[1]["runs"]] == [new], "the old run to go")
        until(lambda: len(list((collector.data / "streams").iterdir())) == 2, "its streams to be forgotten")
        assert collector.report(new)["complete"]
