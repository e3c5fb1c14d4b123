"""Invented tapes whose answers can be worked out by hand, written from docs/tape-format.md, and those answers."""

import ctypes
import itertools
import json
import struct
import time
import zlib
from datetime import datetime, timezone

import tape

US, SECOND = 1000, 10**9
DAY = 86400 * SECOND
# Midnight, a day or two ago.
T0 = (time.time_ns() // DAY - 1) * DAY
ODD_NAME = 'it\'s "odd" \\ \t\x1b é \udcff'
ROLLUPS = 4 * 2 + 2 + 2 * 2 + 1 + 3  # of the scene's training now and before, notebook, other GPU and monitor
_ROLES = {"string": 1, "shape": 1, "kernel": 3, "call": 3, "mark": 3, "range": 3, "operation": 3}
_ROLES |= dict.fromkeys(("label", "device", "loss", "tracing", "end", "summarized"), 2)
_IDS = {name: number for number, name in tape._NAMES.items()}
_zstd = ctypes.CDLL("libzstd.so.1")
_zstd.ZSTD_compress.restype = ctypes.c_size_t
_zstd.ZSTD_compress.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int]


def _column(number, values):
    steps = [(b - a + 2**63) % 2**64 - 2**63 for a, b in itertools.pairwise(values)]
    wide = struct.pack(f"<{len(steps)}Q", *((step << 1 ^ step >> 63) for step in steps))
    return struct.pack("<BBBBQ", number, 0, 0, 8, values[0]) + b"".join(wide[plane::8] for plane in range(8))


def _chunk(kind, rows, summary=0, text=b""):
    """A column that the first row lacks is left out, and so is absent."""
    columns = [(number, name) for number, (name, _) in enumerate(tape._COLUMNS[kind]) if name in rows[0]]
    plain = bytes([len(columns)]) + b"".join(_column(n, [row[name] for row in rows]) for n, name in columns) + text
    buffer = ctypes.create_string_buffer(len(plain) + 1024)
    size = _zstd.ZSTD_compress(buffer, len(buffer), plain, len(plain), 1)
    starts = [row.get("start_ns", row.get("time_ns", 0)) for row in rows]
    last = max(start + row.get("duration_ns", 0) for start, row in zip(starts, rows, strict=True))
    summary = summary or sum(row.get("calls", row.get("duration_ns", 0)) for row in rows)
    head = (b"\xa7WTC", _IDS[kind], _ROLES.get(kind, 4), len(rows), size, len(plain), min(starts), last, summary)
    header = struct.pack("<4sHHIIIQQQI", *head, zlib.crc32(buffer.raw[:size]))
    return header + struct.pack("<I", zlib.crc32(header)) + buffer.raw[:size]


class Stream:
    """Appends to a stream. A row's texts are given as such, and a shape as a kernel's name and its grid."""

    def __init__(self, recording, number, model="H100", uuid=None, watched=False, **labels):
        self.path = recording / f"{number:08x}-{number:016x}"
        self.path.mkdir(parents=True)
        self.number, self.version, self.events, self.sequence = number, 1 + watched, 0, 0
        self.labels = {"role": "process", "pid": number, "capture": "kernels"} | labels
        self.device = {"device": 0, "name": model, "uuid": uuid or f"GPU-{number}"}
        self.next_segment()

    def next_segment(self, sequence=None):
        self.sequence = sequence or self.sequence + 1
        self.file, self._strings, self._shapes = self.path / f"{self.sequence:08}.wts", {}, {}
        before = 0 if self.sequence >= tape.FIRST_SUMMARY_SEQUENCE else self.events
        header = struct.pack("<8sIIQQQ", b"warptape", self.version, self.number, self.number, self.sequence, before)
        self.file.write_bytes(header + struct.pack("<I", zlib.crc32(header)))
        self.add("label", [{"key": key, "value": str(value)} for key, value in self.labels.items()])
        self.add("device", [self.device])

    def _number(self, value, out):
        if isinstance(value, str) and value not in self._strings:
            text = value.encode(errors="surrogateescape")
            self._strings[value] = len(self._strings) + 1
            out += _chunk("string", [{"length": len(text)}], len(self._strings), text)
        if isinstance(value, tuple) and value not in self._shapes:
            shape = dict.fromkeys(("grid_y", "grid_z", "block_y", "block_z"), 1) | {"block_x": 256}
            shape |= {"name": self._number(value[0], out), "grid_x": value[1]}
            self._shapes[value] = len(self._shapes) + 1
            out += _chunk("shape", [shape], len(self._shapes))
        return value if isinstance(value, int) else (self._strings if isinstance(value, str) else self._shapes)[value]

    def add(self, kind, rows, summary=0):
        out = bytearray()
        rows = [{name: self._number(value, out) for name, value in row.items()} for row in rows]
        self.events += len(rows) * (_ROLES.get(kind) == 3)
        with self.file.open("ab") as file:
            file.write(out + _chunk(kind, rows, summary))

    def kernels(self, name, times, duration_ns, grid=132):
        rows = [{"start_ns": at, "duration_ns": duration_ns, "device": 0, "stream": 7} for at in times]
        self.add("kernel", [row | {"shape": (name, grid)} for row in rows])

    def samples(self, times, percent):
        self.add("gpu_sample", [{"time_ns": at, "device": 0, "utilization_percent": percent} for at in times])

    def end(self, time_ns):
        self.add("end", [{"time_ns": time_ns, "ending": 1}])


def seconds(first, last, start=T0, step=1):
    return range(start + first * SECOND, start + last * SECOND, step * SECOND)


def _train(recording, number, start, gemm_us, step_s, **labels):
    """Crosses the end of a period, and that of a day, in the second of three segments of 100 s."""
    stream = Stream(recording, number, command="train.py", world_size=4, **labels)
    for first in (-150, -50, 50):
        if first > -150:
            stream.next_segment()
        stream.kernels("_Z4gemmv", seconds(first, first + 100, start), gemm_us * US)
        # As a collective does, it takes longest on the hosts that wait.
        stream.kernels("ncclAllReduce", seconds(first, first + 100, start + 500 * US), (170 - gemm_us) * US)
        marks = seconds(first, first + 100, start, step_s)
        stream.add("mark", [{"time_ns": at, "name": "step", "domain": "warptape.step"} for at in marks])
        stream.samples(seconds(first, first + 100, start), 90)
    return stream


def _notebook(recording, number):
    """Watched. Of its three segments of launches, the first is only in summaries, and the second in both forms."""
    stream = Stream(recording, number, uuid="GPU-shared", watched=True, job="notebook", host="h9", command="jupyter")
    call = {"function": "cuLaunchKernel", "category": 1, "captured": 0}
    for first in (0, 200, 400):
        times = seconds(first, first + 200)
        rows = [call | {"start_ns": at, "duration_ns": US, "kernels": 1, "shape": ("probe", 1)} for at in times]
        stream.add("operation", rows + [row | {"shape": ("_Z4gemmv", 132)} for row in rows[::2]])
        stream.samples(times, 0)
        stream.next_segment()
    stream.kernels("_Z4gemmv", seconds(500, 506, step=2), 100 * US)
    stream.end(T0 + 600 * SECOND)
    (stream.path / "00000001.wts").unlink()
    stream.next_segment(tape.FIRST_SUMMARY_SEQUENCE)
    summary = call | {"duration_ns": 0, "kind": _IDS["operation"], "calls": 1, "kernels": 1}
    stream.add("summary", [summary | {"start_ns": at, "name": "probe"} for at in seconds(0, 400)])
    stream.add("summary", [summary | {"start_ns": at, "name": "_Z4gemmv"} for at in seconds(0, 400, step=2)])
    stream.samples(seconds(0, 400), 0)
    stream.add("summarized", [{"sequence": 2, "damaged": 0}], summary=2)


def write_scene(recording):
    for rank, gemm_us in enumerate((100, 104, 150, 96)):
        _train(recording, 1 + rank, T0, gemm_us, 2, job="train", host=f"h{rank}", rank=rank).end(T0 + 150 * SECOND)
    _train(recording, 5, T0 - 7 * DAY, 90, 1, job="before", host="h0").end(T0 - 7 * DAY + 150 * SECOND)
    _notebook(recording, 6)
    _notebook(recording, 7)

    other = Stream(recording, 8, model="A100", job="older gpu", host="h8", command="other")
    other.kernels("_Z4gemmv", seconds(0, 10), 900 * US)
    for grid in range(1, 21):
        other.kernels(ODD_NAME, [T0 + 20 * SECOND + grid * 100 * US], grid * US, grid)
    other.add("loss", [{"reason": "ring_full", "count": 3}])
    other.add("tracing", [{"time_ns": T0 + 30 * SECOND, "on": 0, "reason": "paused"}])
    other.end(T0 + 40 * SECOND)

    monitor = Stream(recording, 9, mode="monitor", host="h7")
    monitor.samples([*seconds(0, 401), *seconds(1000, 1011)], 25)
    monitor.add(
        "gpu_process", [{"time_ns": at, "device": 0, "process_id": 77, "command": "python"} for at in seconds(100, 351)]
    )
    monitor.end(T0 + 1011 * SECOND)


def moment(time_ns):
    return datetime.fromtimestamp(time_ns // SECOND, timezone.utc).strftime("%Y-%m-%dT%H:%M")


def fleet(record, *arguments, until=T0 + DAY):
    return record.warptape("fleet", *arguments, "--until", moment(until))


def ask(record, *arguments, **how):
    done = fleet(record, *arguments, "--json", **how)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def answers(record, *source):
    """Every question, and each flag that changes its queries."""
    questions = (["idle"], ["hosts"], ["slower", "--by-command"], ["kernels", "--top", 2], ["idle", "--job", "train"])
    return [ask(record, *words, *source, "--since", "3d") for words in (*questions, ["hosts", "--job", "no' \\"])]
