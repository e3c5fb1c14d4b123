"""`warptape report` on other tools' traces: beside those tools' own analyzers, and on a trace of gigabytes."""

import gzip
import json
import os
import re
import shutil
import statistics
import sys
from pathlib import Path

from .cells import Lines, at_most, number, verdict
from .context import MIB, Bench, Failure, Row
from .reading import measure, read_tape

LEAST_SPEEDUP = 10
MOST_BYTES = 256 * MIB
MOST_SLOWING = 1.25  # Of the time per byte, over that of the shortest trace.
NCCL = "torch/nccl-a100.json.gz"
PEERS = {NCCL: "hta", "gpufl-gpt": "gpufl"}
PEER_SCRIPT = Path(__file__).resolve().parents[1] / "workloads/analyze_trace.py"


def real_trace(name: str) -> Path:
    if not (data := os.environ.get("WARPTAPE_TEST_DATA")):
        raise Failure(f"set WARPTAPE_TEST_DATA to the folder that holds traces/{name}")
    return Path(data) / "traces" / name


def run_peers(bench: Bench) -> None:
    for name, peer in PEERS.items():
        with bench.step(f"import-peers: {name} and {peer}"):
            trace = real_trace(name)
            if trace.is_file():  # Holistic Trace Analysis takes a folder.
                (bench.scratch / peer).mkdir()
                trace = Path(shutil.copy(trace, bench.scratch / peer))
            folder = trace.parent if trace.is_file() else trace
            for _ in range(bench.settings.import_rounds):
                bench.check_deadline()
                ours = read_tape(bench, trace)
                output, cost = measure(bench, [sys.executable, PEER_SCRIPT, peer, folder], 600)
                theirs = json.loads(output.splitlines()[-1]) | cost
                if theirs["kernels"] != ours["kernels"]:
                    raise Failure(f"{peer} read {theirs['kernels']} kernels, and warptape {ours['kernels']}")
                bench.add("import_peers", {"trace": name, "ours": ours, "peer": theirs})


def split_for_repetition(trace: Path) -> tuple[bytes, list[bytes], bytes, int]:
    """The text before the events, the events, the text after them, and the number of kernels.

    The events are in pieces. Joining those by a number of five digits gives them times and ids of their own.
    """
    text = gzip.decompress(trace.read_bytes())
    start = text.index(b"[", text.index(b'"traceEvents"')) + 1
    end = start - 1 + json.JSONDecoder().raw_decode(text[start - 1 :].decode("ascii"))[1] - 1
    events = re.sub(rb'("ts": )\d{5}(?=\d{8}\.)', b"\\1\0", text[start:end])
    ids = rb'("correlation": |"Sequence number": |ProfilerStep#)(\d+)'
    events = re.sub(ids, lambda found: b"%s\0%07d" % (found[1], int(found[2])), events)
    return text[:start], events.split(b"\0"), text[end:], events.count(b'"cat": "kernel"')


def run_large(bench: Bench) -> None:
    head, pieces, tail, kernels_each = split_for_repetition(real_trace(NCCL))
    trace = bench.scratch / "large.json"
    for share in (8, 2, 1):
        wanted_bytes = bench.settings.import_megabytes * 10**6 // share
        with bench.step(f"import-large: {wanted_bytes // 10**6:,} MB"):
            bench.check_deadline()
            copies = 0
            with trace.open("wb") as file:
                file.write(head)
                while file.tell() < wanted_bytes:
                    file.write(b"," * (copies > 0) + (b"%d" % (10_000 + copies)).join(pieces))
                    copies += 1
                file.write(tail)
            row = read_tape(bench, trace, 60 + wanted_bytes / 5e6)
            if row["kernels"] != copies * kernels_each:
                raise Failure(f"{row['kernels']} kernels were read of {copies * kernels_each}")
            bench.add("import_large", row | {"bytes": trace.stat().st_size})
        trace.unlink(missing_ok=True)


def median(rows: list[Row], side: str, key: str) -> float | None:
    values = [row[side][key] for row in rows if row[side][key] is not None]
    return float(statistics.median(values)) if values else None


def peers(results: Row) -> Lines:
    yield [
        *(
            "Trace",
            "Peer",
            "Clock",
            "warptape, s",
            "Peer's process, s",
            "Its analysis alone, s",
            "Times faster than that",
        ),
        *(f"At least {LEAST_SPEEDUP}", "warptape, MiB", "Peer, MiB"),
    ]
    for name in PEERS:
        rows = [row for row in results.get("import_peers", []) if row["trace"] == name]
        for clock in ("cpu", "wall") if rows else ():
            ours, whole = (median(rows, side, f"read_{clock}_s") for side in ("ours", "peer"))
            alone = median(rows, "peer", f"analysis_{clock}_s")
            assert ours and alone
            yield [
                *(
                    name,
                    rows[0]["peer"]["name"],
                    clock,
                    number(ours, ".3f"),
                    number(whole, ".2f"),
                    number(alone, ".2f"),
                ),
                *(number(alone / ours, ".1f"), verdict(alone / ours >= LEAST_SPEEDUP)),
                *(number(median(rows, side, "read_peak_bytes"), unit=MIB) for side in ("ours", "peer")),
            ]


def large(results: Row) -> Lines:
    yield [
        *("Trace, MB", "Kernels", "CPU, s", "CPU per byte, over the first's", f"At most {MOST_SLOWING}"),
        *("Peak, MiB", f"At most {MOST_BYTES // MIB}"),
    ]
    rows = results.get("import_large", [])
    for row in rows:
        slowing = row["read_cpu_s"] / row["bytes"] / (rows[0]["read_cpu_s"] / rows[0]["bytes"])
        yield [
            *(number(row["bytes"], unit=1e6), number(row["kernels"]), number(row["read_cpu_s"], ".2f")),
            *(number(slowing, ".2f"), "-" if row is rows[0] else at_most(slowing, MOST_SLOWING)),
            *(number(row["read_peak_bytes"], ".1f", MIB), at_most(row["read_peak_bytes"], MOST_BYTES)),
        ]


TABLES = {"Reports on other tools' traces, as medians": peers, "A long Kineto trace": large}
