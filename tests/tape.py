"""A reader of tapes that shares nothing with the product: it follows docs/tape-format.md alone.

    for stream in tape.read("run"):
        print(stream.labels["pid"], [row["shape"]["name"] for row in stream.rows("kernel")])

Rows are dicts, and a value that is absent is None. References are resolved: a string to str, a shape to a dict, a
stack to a list of frames, innermost first, and a scope to a tuple of names, root first, which is empty outside any
range. Beside `scope`, `domains` holds the domain of each of those names. Enumerated values stay numbers, which index
the tuples below. A torn tail is tolerated, so a tape can be read while it grows; any other damage raises.

Of a watched stream, `rows` gives the raw rows that still exist, and `totals` counts every event once, aged or not:

    stream.totals("operation", "name", category=CATEGORIES.index("launch"))   # {"kernel_a": 1000, ...}
"""

import contextlib
import ctypes
import struct
import zlib
from collections import Counter, namedtuple
from pathlib import Path

DIRECTIONS = ("unknown", "to_device", "to_host", "on_device", "on_host", "peer")
MEMORIES = ("unknown", "pageable", "pinned", "device", "managed")
CATEGORIES = ("other", "launch", "graph_launch", "copy", "memset", "sync", "stream_wait", "allocate", "free")
STYLES = ("push_pop", "start_end")
UNIFIED_EVENTS = ("unused", "to_device", "to_host", "between_devices", "cpu_fault", "gpu_fault")
FAILURES = ("none", "error", "out_of_memory", "fault")
STATES = ("idle", "busy", "unknown")
CAUSES = ("unused", "stall", "stall_ended", "peer_stall", "fault", "out_of_memory", "snapshot", "end")
NODE_TYPES = (
    *("unused", "kernel", "copy", "memset", "host", "child", "empty", "event_wait", "event_record"),
    *("semaphore_signal", "semaphore_wait", "allocate", "free", "memory_operations", "conditional"),
)

SUMMARIZED_KINDS = ("operation", "collective", "counter", "range", "mark")
CARRIED_KINDS = ("graph_kernel", "gpu_sample", "host_sample", "xid", "gpu_event", "incident")
FIRST_SUMMARY_SEQUENCE = 9_000_000_001

DICTIONARY, FACT, EVENT, SAMPLE = 1, 2, 3, 4
ABSENT = 2**64 - 1

_WORK = "start_ns duration_ns device context stream correlation scope:scope graph graph_node"
_RANGE = "start_ns duration_ns scope:scope thread style tag:string"
_COLLECTIVE = (
    "time_ns function:string thread scope:scope communicator rank ranks sequence bytes root peer stream captured"
)
# In order of id, from 1.
_KINDS = {
    "string": "length",
    "shape": "name:string grid_x grid_y grid_z block_x block_y block_z cluster_x cluster_y cluster_z registers "
    "static_shared_bytes dynamic_shared_bytes local_bytes carveout_bytes",
    "scope": "parent:scope name:string domain:string",
    "frame": "caller:frame module:string offset symbol:string role",
    "label": "key:string value:string",
    "device": "device name:string uuid:string compute_major compute_minor memory_bytes l2_bytes sm_count warp_size "
    "threads_per_sm blocks_per_sm registers_per_sm shared_bytes_per_sm reserved_shared_bytes clock_khz "
    "memory_clock_khz memory_bus_bits",
    "note": "time_ns topic:string message:string",
    "loss": "reason:string count",
    "tracing": "time_ns on reason:string",
    "end": "time_ns ending exit_status signal",
    "thread": "thread name:string",
    "open_range": _RANGE,
    "kernel": _WORK + " shape:shape origin:frame",
    "copy": _WORK + " bytes direction from_memory to_memory from_device to_device origin:frame",
    "memset": _WORK + " bytes value memory origin:frame",
    "graph": _WORK + " origin:frame",
    "call": "start_ns duration_ns function:string category thread correlation scope:scope result captured stream "
    "stack:frame origin:frame cuda_event",
    "memory": "time_ns freed bytes address memory device stream correlation scope:scope variable origin:frame",
    "range": _RANGE,
    "mark": "time_ns name:string domain:string scope:scope thread",
    "unified": "start_ns duration_ns event bytes address device",
    "clock": "time_ns monotonic_ns",
    "gpu_sample": "time_ns device utilization_percent memory_utilization_percent memory_used_bytes power_mw "
    "power_limit_mw temperature_c sm_clock_mhz memory_clock_mhz throttle "
    "sm_activity_percent sm_occupancy_percent tensor_activity_percent dram_activity_percent "
    "pcie_tx_bytes_per_s pcie_rx_bytes_per_s nvlink_tx_bytes_per_s nvlink_rx_bytes_per_s",
    "host_sample": "time_ns process_cpu_ns process_rss_bytes host_busy_ns host_total_ns host_available_bytes",
    "operation": "start_ns duration_ns function:string category thread scope:scope result error:string failure "
    "captured stream sequence checkpoint shape:shape graph contents kernels bytes address direction memory "
    "awaited_stream awaited_sequence",
    "collective": _COLLECTIVE,
    "counter": "time_ns name:string value thread",
    "graph_kernel": "time_ns contents name:string count conditional",
    "progress": "time_ns stream device issued finished state since_ns",
    "xid": "time_ns device xid",
    "incident": "time_ns cause since_ns stream thread scope:scope function:string error:string result bytes",
    "waiting": "time_ns thread scope:scope function:string since_ns stream",
    "stack": "time_ns thread name:string native:frame python:frame",
    "holding": "time_ns scope:scope bytes allocations largest_bytes all_bytes lower_bound",
    "communicator": _COLLECTIVE,
    "summary": "start_ns duration_ns kind name:string function:string category scope:scope graph contents direction "
    "captured error:string calls kernels bytes timed_calls total_ns min_ns max_ns",
    "summarized": "sequence damaged",
    "graph_node": "time_ns graph graph_node node parent original scope:scope type enabled name:string "
    "grid_x grid_y grid_z block_x block_y block_z dynamic_shared_bytes bytes",
    "graph_edge": "time_ns graph from_node to_node programmatic",
    "gpu_health": "time_ns device energy_mj memory_temperature_c junction_temperature_c fan_percent voltage_mv "
    "ecc_corrected ecc_uncorrected remap_pending remap_failed pcie_generation pcie_width "
    "pcie_replays nvlinks_up nvlink_errors mig_enabled",
    "gpu_process": "time_ns device process_id command:string memory_bytes instance",
    "gpu_instance": "time_ns device instance name:string uuid:string memory_bytes memory_used_bytes "
    "sm_activity_percent sm_occupancy_percent tensor_activity_percent dram_activity_percent",
    "gpu_event": "time_ns device event code",
    "measurement": "start_ns duration_ns measurement device correlation thread scope:scope shape:shape "
    "range:string method passes cold reason:string",
    "metric": "time_ns measurement name:string value",
    "pc_sample": "time_ns device measurement file function:string offset reason:string samples not_issued",
    "instruction": "time_ns measurement file function:string offset executions active_threads predicated_threads "
    "global_sectors ideal_global_sectors shared_wavefronts ideal_shared_wavefronts local_sectors "
    "divergent_branches",
    "pm_sample": "start_ns duration_ns device name:string value",
    "sampling": "start_ns duration_ns device engine:string measurement period samples dropped foreign",
    "file_part": "time_ns file type path:string bytes offset data:string",
}
_NAMES = dict(enumerate(_KINDS, 1))
_COLUMNS = {kind: [column.partition(":")[::2] for column in text.split()] for kind, text in _KINDS.items()}

_SEGMENT_HEADER = struct.Struct("<8sIIQQQI")
_CHUNK_HEADER = struct.Struct("<4sHHIIIQQQII")
_COLUMN_HEADER = struct.Struct("<BBBBQ")

Chunk = namedtuple("Chunk", "kind role rows size earliest_ns latest_ns summary payload")

_zstd = ctypes.CDLL("libzstd.so.1")
_zstd.ZSTD_decompress.restype = ctypes.c_size_t
_zstd.ZSTD_decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t]


class TapeError(Exception):
    """The tape breaks a rule of the format."""


def _require(condition, rule):
    if not condition:
        raise TapeError(rule)


def _predict(predictor, first, residuals, basis):
    values, last = [first], [first] * 1024
    for i, residual in enumerate(residuals, 1):
        step = (residual >> 1) ^ -(residual & 1)
        if predictor == 0:
            value = (values[-1] + step) & ABSENT
        elif predictor == 1:
            value = (values[-1] + basis[i - 1] + step) & ABSENT
        else:
            value = last[basis[i] % 1024] = (last[basis[i] % 1024] + step) & ABSENT
        values.append(value)
    return values


def _decode(chunk):
    """Returns the chunk's columns by id, and the bytes that follow them."""
    buffer = ctypes.create_string_buffer(chunk.size)
    size = _zstd.ZSTD_decompress(buffer, chunk.size, chunk.payload, len(chunk.payload))
    _require(size == chunk.size, "a payload decompresses to its stated size")
    data, at, columns, others = buffer.raw, 1, {}, chunk.rows - 1
    for _ in range(data[0]):
        column, predictor, basis, planes, first = _COLUMN_HEADER.unpack_from(data, at)
        at += _COLUMN_HEADER.size
        _require(predictor == 0 or (predictor <= 2 and basis in columns), "a basis is an earlier column")
        wide = bytearray(8 * others)
        for plane in range(planes):
            wide[plane::8] = data[at : at + others]
            at += others
        columns[column] = _predict(predictor, first, struct.unpack(f"<{others}Q", wide), columns.get(basis))
    return columns, data[at:]


class Segment:
    def __init__(self, path):
        self.path = Path(path)
        data = self.path.read_bytes()
        if len(data) < _SEGMENT_HEADER.size:
            raise EOFError(path)
        magic, self.version, *ids, checksum = _SEGMENT_HEADER.unpack_from(data)
        self.run, self.stream, self.sequence, self.earlier = ids
        self.kept = self.path.with_suffix(".keep").exists()
        _require(magic == b"warptape" and self.version in (1, 2), "a segment starts with the magic and a known version")
        _require(checksum == zlib.crc32(data[:40]), "the segment header's checksum holds")
        self.size = len(data)
        self.chunks = []
        self._entries = {"string": [None], "shape": [None], "scope": [((), ())], "frame": [[]]}
        at = _SEGMENT_HEADER.size
        while at + _CHUNK_HEADER.size <= len(data):
            magic, kind, role, rows, stored, *rest, payload_sum, header_sum = _CHUNK_HEADER.unpack_from(data, at)
            _require(magic == b"\xa7WTC" and header_sum == zlib.crc32(data[at : at + 48]), "a chunk header is valid")
            payload = data[at + _CHUNK_HEADER.size : at + _CHUNK_HEADER.size + stored]
            if len(payload) < stored:
                break
            _require(payload_sum == zlib.crc32(payload), "a payload's checksum holds")
            self.chunks.append(Chunk(_NAMES.get(kind), role, rows, *rest, payload))
            at += _CHUNK_HEADER.size + stored
        self.torn = at != len(data)
        while self.sequence >= FIRST_SUMMARY_SEQUENCE and self.chunks and self.chunks[-1].kind != "summarized":
            self.chunks.pop()
        for chunk in self.chunks:
            if chunk.kind in self._entries:
                self._define(chunk)

    @property
    def strings(self):
        return self._entries["string"][1:]

    def _define(self, chunk):
        entries = self._entries[chunk.kind]
        _require(chunk.summary == len(entries), "dictionary rows are numbered consecutively")
        if chunk.kind == "string":
            columns, text = _decode(chunk)
            at = 0
            for length in columns[0]:
                entries.append(text[at : at + length].decode(errors="surrogateescape"))
                at += length
            return
        for row in self.chunk_rows(chunk):
            if chunk.kind == "scope":
                entries.append(((*row["parent"], row["name"]), (*row["domains"], row["domain"])))
            elif chunk.kind == "frame":
                callers = row.pop("caller")
                entries.append([row, *callers])
            else:
                entries.append(row)

    def chunk_rows(self, chunk):
        """Yields rows one by one, because a dictionary row may refer to the one before it."""
        columns, _ = _decode(chunk)
        layout = _COLUMNS[chunk.kind]
        absent = [ABSENT] * chunk.rows
        for values in zip(*(columns.get(i, absent) for i in range(len(layout))), strict=True):
            row = {}
            for (name, table), value in zip(layout, values, strict=True):
                if value == ABSENT:
                    row[name] = None
                elif not table:
                    row[name] = value
                else:
                    _require(value < len(self._entries[table]), "a segment defines every name that it uses")
                    row[name] = self._entries[table][value]
                    if table == "scope":
                        row[name], row["domains"] = row[name]
            if chunk.kind == "counter":
                (row["value"],) = struct.unpack("<d", struct.pack("<Q", values[2]))
            yield row

    def rows(self, kind):
        return [row for chunk in self.chunks if chunk.kind == kind for row in self.chunk_rows(chunk)]


def _as_summary(kind, row):
    """One raw row, with the columns of a summary."""
    duration = row.get("duration_ns")
    defaults = {"name": (row.get("shape") or {}).get("name"), "function": None, "error": None, "scope": (), "bytes": 0}
    zeros = dict.fromkeys(("category", "graph", "contents", "direction", "captured", "kernels"), 0)
    sums = {"kind": kind, "calls": 1, "timed_calls": int(duration is not None), "total_ns": duration}
    return defaults | zeros | row | sums


class Stream:
    """`segments` are the raw ones, and `summaries` stand for those with a sequence number up to `summarized`."""

    def __init__(self, path):
        self.path = Path(path)
        # In this order, so that a raw segment that ages meanwhile is found in the summaries.
        self.segments = self._load(summaries=False)
        self.summaries = self._load(summaries=True)
        self.summarized = max((row["sequence"] for s in self.summaries for row in s.rows("summarized")), default=0)
        self.labels = {row["key"]: row["value"] for segment in self.segments for row in segment.rows("label")}

    def _load(self, summaries):
        segments = []
        for file in sorted(self.path.glob("*.wts")):
            # A live writer may have evicted the segment just now, or have only begun it.
            with contextlib.suppress(FileNotFoundError, EOFError):
                if (int(file.stem) >= FIRST_SUMMARY_SEQUENCE) == summaries:
                    segments.append(Segment(file))
        return segments

    def _chunks(self):
        return [chunk for segment in self.segments for chunk in segment.chunks]

    def _holders(self, kind, detail):
        if kind not in SUMMARIZED_KINDS + CARRIED_KINDS:
            return self.summaries + self.segments
        if detail:
            return self.segments
        return self.summaries + [segment for segment in self.segments if segment.sequence > self.summarized]

    def rows(self, kind, detail=True):
        """All rows of a kind: in order of time where they have one, and facts without their repetitions.

        Without `detail`, what the summary series stands for is left out, and the samples that it carries are given.
        """
        first_column = _COLUMNS[kind][0][0]
        rows = [row for segment in self._holders(kind, detail) for row in segment.rows(kind)]
        if any(chunk.kind == kind and chunk.role == FACT for chunk in self._chunks()):
            rows = list({tuple(row.items()): row for row in rows}.values())
        if first_column in ("start_ns", "time_ns"):
            rows.sort(key=lambda row: row[first_column])
        return rows

    def totals(self, kind, by, of="calls", **where):
        """Sums a summary's column `of` over all events of a summarized kind, for each value of the column `by`."""
        aged = [row for row in self.rows("summary") if _NAMES[row["kind"]] == kind]
        totals = Counter()
        for row in aged + [_as_summary(kind, row) for row in self.rows(kind, detail=False)]:
            if row[of] and all(row[column] == value for column, value in where.items()):
                totals[row[by]] += row[of]
        return totals

    def total(self, kind, of="calls", **where):
        return sum(self.totals(kind, "kind", of, **where).values())

    @property
    def missing(self):
        """The events that were once stored, and are now neither in a segment nor in a summary."""
        newest = self.segments[-1]
        stored = newest.earlier + sum(chunk.rows for chunk in newest.chunks if chunk.role == EVENT)
        found = sum(chunk.summary for s in self.summaries for chunk in s.chunks if chunk.kind == "summary")
        for segment in self.segments:
            aged = SUMMARIZED_KINDS if segment.sequence <= self.summarized else ()
            found += sum(chunk.rows for chunk in segment.chunks if chunk.role == EVENT and chunk.kind not in aged)
        return max(stored - found, 0)

    def count(self, kind):
        return sum(chunk.rows for chunk in self._chunks() if chunk.kind == kind)

    @property
    def events(self):
        """The number of raw event rows that are stored."""
        return sum(chunk.rows for chunk in self._chunks() if chunk.role == EVENT)

    @property
    def losses(self):
        """Counts by reason, from the loss rows. Evictions are in `Segment.earlier` instead."""
        rows = sorted(self.rows("loss"), key=lambda row: row["count"])
        return {row["reason"]: row["count"] for row in rows if row["count"]}


def read(path):
    """The streams of a recording, oldest first."""
    streams = [Stream(folder) for folder in sorted(Path(path).glob("*-*")) if folder.is_dir()]
    return sorted((s for s in streams if s.segments), key=lambda s: int(s.labels.get("start_ns", 0)))
