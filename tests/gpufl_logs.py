"""Reads gpufl's logs as a pipeline would, and checks what their readers rely on."""

import gzip
import json
import shlex

CHANNELS = ("device", "scope", "system")
COLUMNS = {
    "kernel_event_batch": "dt_ns kernel_id stream_id duration_ns corr_id dyn_shared num_regs has_details "
    "external_kind external_id",
    "memcpy_event_batch": "dt_ns stream_id duration_ns bytes copy_kind corr_id",
    "scope_event_batch": "dt_ns scope_instance_id name_id event_type depth",
    "synchronization_event_batch": "dt_ns duration_ns sync_type stream_id event_id context_id corr_id function_id",
    "memory_alloc_event_batch": "dt_ns duration_ns memory_op memory_kind address bytes device_id stream_id corr_id",
    "device_metric_batch": "dt_ns device_id gpu_util mem_util temp_c power_mw used_mib total_mib clock_sm",
    "host_metric_batch": "dt_ns cpu_pct_x100 ram_used_mib ram_total_mib",
    "profile_sample_batch": "dt_ns corr_id device_id function_id pc_offset metric_id metric_value stall_reason "
    "sample_kind scope_name_id source_file_id source_line",
    "pm_sample_batch": "sample_index dt_ns device_id metric_id value scope_name_id",
}
_NAMES = {
    "kernel_id": ("kernel_dict", "name"),
    "name_id": ("scope_name_dict", "name"),
    "tag_id": ("scope_name_dict", "tag"),
    "metric_id": ("metric_dict", "metric"),
    "function_id": ("function_dict", "function"),
}


def command(build, script):
    """tests/gpufl/play.cpp describes the language."""
    return [build / "tests/gpufl/gpufl_play", *shlex.split(script)]


def player(record, build):
    """A function that plays a script in the test's folder. The run's recording is the tape beside the logs `x`."""

    def run(script, wait=True, **how):
        # Tests share the GPU, and its counters serve one process.
        how["env"] = {"WARPTAPE_ENGINES": "none"} | how.get("env", {})
        started = record.spawn(*command(build, script), path=record.folder / "x.tape", **how)
        assert not wait or started.finish().returncode == 0, started.stderr
        return started

    return run


class Log:
    """Files of one channel. Each must stand alone: whole lines, job_start first, and names before their use."""

    def __init__(self, *paths, live=False):
        self.records, self._rows = [], []
        for path in paths:
            data = path.read_bytes() if not live or path.exists() else b""
            text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
            *lines, rest = text.split("\n")
            assert live or not rest
            names = {}
            for line in lines:
                assert '"type":"' in line
                self._take(json.loads(line), names)

    def _take(self, record, names):
        self.records.append(record)
        if record["type"] == "job_start":
            names.setdefault(record["session_id"], {dictionary: {} for dictionary, _ in _NAMES.values()})
        known = names[record["session_id"]]
        if record["type"] == "dictionary_update":
            for key, entries in known.items():
                for number, name in record.get(key, {}).items():
                    assert entries.setdefault(number, name) == name
        if "rows" not in record:
            return
        expected = COLUMNS[record["type"]].split()
        assert record["columns"][: len(expected)] == expected
        assert record["rows"][0][expected.index("dt_ns")] == 0
        for cells in record["rows"]:
            row = dict(zip(record["columns"], cells, strict=True))
            row |= {"time_ns": record["base_time_ns"] + row["dt_ns"], "session_id": record["session_id"]}
            for column, (dictionary, key) in _NAMES.items():
                if row.get(column):
                    row[key] = known[dictionary][str(row[column])]
            self._rows.append((record["type"], row))

    @property
    def types(self):
        return [record["type"] for record in self.records]

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    def rows(self, kind):
        return [row for batch, row in self._rows if batch == f"{kind}_batch"]


def flat(base, channel, live=False):
    """All of a channel's files in the layout of 0.1.x, oldest first."""
    rotated = base.parent.glob(f"{base.name}.{channel}.*.log.gz")
    newest_last = sorted(rotated, key=lambda path: -int(path.name.split(".")[-3]))
    return Log(*newest_last, base.with_name(f"{base.name}.{channel}.log"), live=live)


def published(folder, channel):
    """Likewise in a session's folder."""
    return Log(*sorted(folder.glob(f"{channel}.*.log.gz"), key=lambda path: int(path.name.split(".")[1])))
