"""What rollups cost a collector, and with a server to use, what they cost ClickHouse. It needs no GPU."""

import ctypes
import json
import os
import random
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import machine
from .cells import Lines, number
from .collector import ROLLUP_THREAD, cpu_s, rolled_kernels, running, wait_for
from .context import MIB, Bench, Row
from .reading import measure

# A plain http://HOST:PORT that needs no password. The database below is made and dropped there.
SERVER_VARIABLE, DATABASE = "WARPTAPE_BENCH_CLICKHOUSE", "warptape_bench"
PERIOD_S, PERIODS, GPUS_PER_HOST, GPUS_PER_JOB = 300, 12, 8, 64
QUESTIONS = ("kernels", "idle", "hosts", "slower")


def through_zstd(name: str, data: bytes, *level: int) -> bytes:
    function, room = getattr(ctypes.CDLL("libzstd.so.1"), name), ctypes.create_string_buffer(MIB // 8)
    size = function(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), *level)
    return room[:size]  # type: ignore[return-value]


@contextmanager
def serving(bench: Bench, data: Path, *flags: str) -> Iterator[int]:
    with running(bench.build / "warptape", "serve", data, "--port", "0", *flags) as server:
        yield server.pid


def roll(bench: Bench, kernels: int) -> Row:
    """Returns the fullest of the rollups."""
    data = bench.scratch / "rolled"
    command = [str(bench.build / "bench" / "make_tape"), str(data / "runs" / "job"), str(kernels)]
    subprocess.run(command, check=True, timeout=30 + kernels / 300_000)
    with serving(bench, data) as pid:
        wait_for(bench, lambda: rolled_kernels(bench, data) == kernels, "the rollups", 0.1)
        cost = {"cpu_s": cpu_s(pid, ROLLUP_THREAD), "peak_bytes": machine.peak_rss_bytes(pid)}
    bench.add("rollups", {"kernels": kernels, **cost})
    made = [json.loads(through_zstd("ZSTD_decompress", file.read_bytes())) for file in data.glob("rollups/[0-9]*/*")]
    shutil.rmtree(data)
    return dict(max(made, key=lambda rollup: int(rollup["kernel_runs"])))


def invent_hour(data: Path, model: Row, gpus: int) -> int:
    """A rollup like the model for each GPU and period, with every figure off by up to a tenth. Returns their bytes."""
    chance, first_s, size = random.Random(1), (int(time.time()) // PERIOD_S - PERIODS) * PERIOD_S, 0
    figures = [key for key, value in model.items() if isinstance(value, list) and isinstance(value[0], int)]
    for gpu in range(gpus):
        who = {"stream": f"{gpu // GPUS_PER_JOB + 1:08x}-{chance.getrandbits(64):016x}", "rank": gpu % GPUS_PER_JOB}
        who |= {"host": f"host-{gpu // GPUS_PER_HOST}", "job": f"job-{gpu // GPUS_PER_JOB}"}
        who |= {"telemetry.uuid": [f"GPU-{chance.getrandbits(128):032x}"]}
        for at in range(first_s, first_s + PERIODS * PERIOD_S, PERIOD_S):
            noisy = {key: [value and int(value * chance.uniform(0.9, 1.1)) for value in model[key]] for key in figures}
            line = json.dumps(model | who | noisy | {"time": at}, separators=(",", ":")).encode() + b"\n"
            file = data / "rollups" / str(at // 86400) / f"{at}-{who['stream']}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(through_zstd("ZSTD_compress", line, 3))
            size += len(line)
    return size


def ask_cpu_s(bench: Bench, question: str, *source: str | Path) -> float:
    return float(measure(bench, [bench.build / "warptape", "fleet", question, *source], 300)[1]["read_cpu_s"])


def load_clickhouse(bench: Bench, data: Path, server: str) -> Row:
    def query(sql: str) -> float:
        with urllib.request.urlopen(server, sql.encode(), timeout=300) as reply:
            return float(reply.read() or 0)

    def server_cpu_s() -> float:
        events = "('UserTimeMicroseconds', 'SystemTimeMicroseconds')"
        return query(f"SELECT sum(value) / 1e6 FROM system.events WHERE event IN {events}")

    address, before_s = f"{server}/?database={DATABASE}", server_cpu_s()
    try:
        with serving(bench, data, "--clickhouse", address) as pid:
            marks = data / "rollups" / "unsent"
            wait_for(
                bench, lambda: marks.with_name("destination").exists() and not any(marks.iterdir()), "the inserts", 0.2
            )
            row = {"send_cpu_s": cpu_s(pid), "insert_cpu_s": server_cpu_s() - before_s}
        query(f"OPTIMIZE TABLE {DATABASE}.rollups")
        stored = query(f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '{DATABASE}'")
        asked = {}
        for question in QUESTIONS:
            before_s = server_cpu_s()
            asked[question] = ask_cpu_s(bench, question, "--clickhouse", address) + server_cpu_s() - before_s
        return {**row, "stored_bytes": stored, "clickhouse_s": asked}
    finally:
        query(f"DROP DATABASE IF EXISTS {DATABASE}")


def run(bench: Bench) -> None:
    model, data, gpus = {}, bench.scratch / "hour", bench.settings.rollup_gpus
    for kernels in (bench.settings.read_kernels // 50, bench.settings.read_kernels // 5):
        with bench.step(f"rollups: {kernels:,} synthetic kernels"):
            model = roll(bench, kernels)
    with bench.step(f"rollups: an hour of {gpus:,} GPUs"):
        row: Row = {"gpus": gpus, "entries": len(model["kernels.name"]), "sent_bytes": invent_hour(data, model, gpus)}
        row |= {
            "shelf_bytes": machine.directory_bytes(data),
            "directory_s": {question: ask_cpu_s(bench, question, data) for question in QUESTIONS},
        }
        server = os.environ.get(SERVER_VARIABLE)
        bench.add("rollup_hour", row | (load_clickhouse(bench, data, server) if server else {}))
    shutil.rmtree(data, ignore_errors=True)


def making(results: Row) -> Lines:
    yield ["Kernels", "CPU time, s", "Million kernels per CPU second", "Collector's peak MiB"]
    for row in results.get("rollups", []):
        rate = row["kernels"] / row["cpu_s"] if row["cpu_s"] else None
        yield [
            number(row["kernels"]),
            f"{row['cpu_s']:.2f}",
            number(rate, ".1f", 1e6),
            number(row["peak_bytes"], ".1f", MIB),
        ]


def hour(results: Row) -> Lines:
    yield ["For each GPU hour", ""]
    for row in results.get("rollup_hour", []):
        gpus = row["gpus"]
        yield ["Rollups, and their kernel entries", f"{PERIODS}, {PERIODS * row['entries']:,}"]
        for title, key in (
            ("sent as JSON", "sent_bytes"),
            ("in the data directory", "shelf_bytes"),
            ("in ClickHouse", "stored_bytes"),
        ):
            yield [f"KiB {title}", number(row.get(key), ".1f", 1024 * gpus)]
        for title, key in (
            ("the collector, sending", "send_cpu_s"),
            ("ClickHouse, inserting", "insert_cpu_s"),
        ):
            yield [f"CPU ms of {title}", number(row.get(key), ".2f", gpus / 1000)]
        for title, key in (("the data directory", "directory_s"), ("ClickHouse", "clickhouse_s")):
            times = (number(row.get(key, {}).get(name), ".2f", gpus / 1000) for name in QUESTIONS)
            yield [f"CPU ms for {', '.join(QUESTIONS)}, from {title}", ", ".join(times)]


TABLES: dict[str, Callable[[Row], Lines]] = {"Making rollups": making, "Keeping and asking rollups": hour}
