"""The rollups on real engines: two shards of Debian's ClickHouse, and the current one of chdb. `make test-servers`."""

import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from fleet_tapes import DAY, ROLLUPS, SECOND, T0, US, Stream, answers, ask, fleet, seconds, write_scene
from harness import until
from warehouses import CREDENTIALS, Front, Keeper, Shard

pytestmark = pytest.mark.servers
TESTS = Path(__file__).resolve().parent
SEED = int(os.environ.get("WARPTAPE_TEST_SEED", "8"))


def unpacked(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set: run `make test-servers`")


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    prefix, folder = unpacked("WARPTAPE_TEST_CLICKHOUSE"), tmp_path_factory.mktemp("clickhouse")
    with Shard(prefix, folder / "a") as first, Shard(prefix, folder / "b") as second:
        for shard in (first, second):
            shard.configure([first, second])
            shard.start()
        assert first.query("SELECT 1") == second.query("SELECT 1") == "1"
        yield first, second


def address(shards, database):
    hosts = ",".join(f"127.0.0.1:{shard.http}" for shard in shards)
    return f"http://{CREDENTIALS}@{hosts}/?database={database}" + ("&cluster=pair" if len(shards) > 1 else "")


def await_agreement(record, collector, url, expected):
    def agrees():
        return all_kernels(record, "--clickhouse", url) == expected and not collector.unsent

    until(agrees, "ClickHouse to have it all")


def all_kernels(record, *source):
    return fleet(record, "kernels", *source, "--since", "30d", "--json", "--top", 999, until=T0 + 2 * DAY).stdout


def check_engine(record, folder, url, query):
    """The same answers, also when all is sent twice, and then retention. `query` runs SQL in the database `same`."""
    scene = folder / "scene"
    write_scene(scene)
    shutil.copytree(TESTS / "recorded/findings-launch_bound", scene, dirs_exist_ok=True)
    for number in (20, 21):
        endless = Stream(scene, number, job="endless")
        endless.kernels("endless", [T0 - 20 * DAY], 6 * 10**18)
        endless.end(T0)
    for name in ("first", "second"):
        with Keeper(record, name) as collector:
            collector.serve("--clickhouse", url, "--retention", 0)
            collector.push(scene)
            until(lambda: len(collector.shelved) == ROLLUPS + 3, "the rollups")
            await_agreement(record, collector, url, all_kernels(record, scene))
            collector.stop()
            assert "rollups wait" not in collector.log
    assert '"overflowed": true' in all_kernels(record, scene)
    assert answers(record, "--clickhouse", url) == answers(record, collector.data) == answers(record, scene)
    assert fleet(record, "slower", "--clickhouse", url).stdout == fleet(record, "slower", scene).stdout
    assert query("SELECT sum(runs), sum(total_ns) FROM same.kernels WHERE job = 'train'") == f"2400\t{300 * 680 * US}"
    assert query("SELECT sum(count) FROM same.steps WHERE job = 'train'") == "592"
    assert query("SELECT sum(samples) FROM same.telemetry WHERE mode = 'monitor'") == "412"
    assert query("SELECT uniqExact(pid) FROM same.processes") == "1"
    documented = re.search(r"```sql\n(.*)\n", (TESTS.parent / "docs/fleet.md").read_text())[1]
    assert "\tlaunch_bound\t" in query(documented.replace("warptape.", "same."))

    with Keeper(record, name) as collector:
        collector.serve("--clickhouse", url, "--retention", "5d")
        old = f"SELECT count() FROM same.rollups WHERE toUInt32(time) < {(T0 - 4 * DAY) // SECOND}"
        until(lambda: query(old) == "0", "the old days to go")
        assert ask(record, "slower", "--clickhouse", url) == ask(record, "slower", collector.data)
        assert query("SELECT sum(runs) FROM same.kernels WHERE job = 'train'") == "2400"


def test_two_shards_answer_as_the_directory_does(record, tmp_path, shards):
    check_engine(record, tmp_path, address(shards, "same"), shards[1].query)
    first, second = (set(shard.query("SELECT stream FROM same.rollups_local").split()) for shard in shards)
    assert first and second and not first & second
    reader = address(shards[1:], "same").replace(CREDENTIALS, "reader")
    assert ask(record, "hosts", "--clickhouse", reader)["hosts"][0]["host"] == "h2"
    cut = fleet(record, "kernels", "--since", "30d", "--clickhouse", reader.replace("reader", "hasty"))
    assert (cut.returncode, "Limit for rows to GROUP BY" in cut.stderr) == (1, True), cut.stdout

    with Keeper(record, "mistaken") as collector:
        collector.serve("--clickhouse", address(shards[:1], "same"))
        until(lambda: "was made for a cluster" in collector.log, "the complaint")
    refused = fleet(record, "idle", "--clickhouse", address(shards, "same").replace("s3cret", "guess"))
    assert refused.returncode == 1 and "password" in refused.stderr and "guess" not in refused.stderr
    assert "?database=NAME" in fleet(record, "idle", "--clickhouse", address(shards, "other")).stderr


class Embedded(Front):
    """chdb has no server, so this hands it the statements and the settings as they came."""

    def __init__(self, folder):
        sys.path.append(unpacked("WARPTAPE_TEST_CHDB"))
        from chdb.session import Session

        self.session, self._lock = Session(str(folder)), threading.Lock()
        super().__init__()

    def query(self, sql):
        with self._lock:
            result = self.session.query(sql, "JSONEachRow" if sql.endswith("JSONEachRow") else "TabSeparated")
            return result.bytes().decode()

    def run(self, sql, data, parameters):
        del parameters["wait_end_of_query"]
        try:
            for name, value in parameters.items():
                self.query(f"SET {name} = '{value}'")
            return 200, self.query(f"{sql} {data}" if data else sql)
        except RuntimeError as error:
            return 500, str(error)


def test_a_current_engine_takes_the_same_sql(record, tmp_path):
    with Embedded(tmp_path / "chdb") as engine, contextlib.closing(engine.session):
        assert int(engine.query("SELECT version()").split(".")[0]) >= 25
        check_engine(record, tmp_path, f"http://{engine.host}/?database=same", lambda sql: engine.query(sql).strip())


@pytest.mark.standin
def test_kills_at_random_moments_end_with_exactly_what_was_recorded(record, tmp_path, shards, play):
    chance, url, recording = random.Random(SEED), address(shards, "killed"), tmp_path / "run"
    script = "repeat 100 { push step repeat 300 { launch empty } sync pop sleep 60 }"
    jobs = [
        record.start(*play(script), path=recording, options=["--max-size", "32MiB"]),
        record.start(*play(script), path=recording, mode="watch", options=["--history", "64KiB"]),
    ]
    streams = [Stream(recording, number, job=f"job{number % 3}", host=f"h{number}") for number in range(1, 9)]
    invented = 0
    with Keeper(record) as collector:
        push = [record.program, "push", recording, collector.url]
        collector.serve("--clickhouse", url)
        for turn, victim in enumerate(chance.sample([collector] * 8 + [*shards] * 2, 12)):
            for stream in streams:  # late ones too, so that rollups are replaced
                times = seconds(200 * turn - chance.randrange(400), 200 * turn + 200, step=7)
                stream.kernels(f"k{chance.randrange(5)}", times, chance.randrange(1, 99) * US)
                invented += len(times)
                if chance.random() < 0.3:
                    stream.next_segment()
            with subprocess.Popen(push, stderr=subprocess.DEVNULL, env=record.environment()) as sender:
                time.sleep(chance.uniform(0.02, 0.9))
                victim.kill()
                sender.kill()
            if victim is collector:
                collector.serve("--clickhouse", url)
            else:
                assert fleet(record, "kernels", "--clickhouse", url).returncode == 1, "half of an answer is none"
                hasty = fleet(record, "kernels", "--job", "none", "--clickhouse", url.replace(CREDENTIALS, "hasty"))
                assert hasty.returncode == 1, "whatever the user's profile says"
                victim.start()
                victim.query("SELECT 1")
        assert shards[0].query("SELECT count() > 0 FROM killed.rollups") == "1", "the kills met inserts"
        for stream in streams:
            stream.end(T0 + 2400 * SECOND)
        assert [job.finish().returncode for job in jobs] == [0, 0]
        collector.push(recording)
        await_agreement(record, collector, url, all_kernels(record, recording))
        collector.stop()
    report = jobs[0].report()
    assert report["totals"]["lost"] == 0 and report["totals"]["kernels"] == invented + 30_000
    totals = shards[1].query("SELECT sum(runs), sum(timed), sum(total_ns) FROM killed.kernels")
    assert totals == f"{invented + 60_000}\t{invented + 30_000}\t{report['totals']['kernel_time_ns']}"
    assert answers(record, "--clickhouse", url) == answers(record, collector.data)
    assert "s3cret" not in collector.log
