"""gpufl's log files: rotation, limits and trouble, and reading them back."""

import fcntl
import gzip
import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import gpufl_logs
import pytest
from gpufl_logs import flat, published
from harness import until

SMALL = "log_rotate_bytes=16K"
WORK = "repeat 30 { scope step tagged { scope inner '' { launch 4 } transfer } } launch 1 sync"
KERNELS = 121


@pytest.fixture
def gpufl(record, build):
    return gpufl_logs.player(record, build)


@pytest.fixture
def report(record, tmp_path):
    """Also checks that no temporary tape is left."""
    (tmp_path / "tmp").mkdir()

    def run(path, *flags):
        done = record.warptape("report", "--json", *flags, path, env={"TMPDIR": tmp_path / "tmp"})
        assert not list((tmp_path / "tmp").iterdir())
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return run


def in_order(rows):
    return [row["corr_id"] for row in rows] == sorted({row["corr_id"] for row in rows})


def test_flat_logs_rotate_into_files_that_stand_alone(gpufl, tmp_path):
    gpufl(f"init log_path=x,{SMALL} {WORK} shutdown")
    rotated = list(tmp_path.glob("x.device.*.log.gz"))
    assert len(rotated) > 3 and all(len(gzip.decompress(path.read_bytes())) <= 16384 for path in rotated)
    kernels = flat(tmp_path / "x", "device").rows("kernel_event")
    assert len(kernels) == KERNELS and in_order(kernels)
    for alone in map(gpufl_logs.Log, rotated):
        assert [row["corr_id"] for row in alone.rows("kernel_event")] == [
            d["corr_id"] for d in alone.of("kernel_detail")
        ]
    assert not list(tmp_path.glob(".*"))


def test_a_session_is_locked_while_it_runs_and_gzipped_at_its_end(gpufl, tmp_path):
    env = {"GPUFL_LOG_LAYOUT": "session", "GPUFL_LOG_ROTATE_AFTER_MS": 1}
    run = gpufl(f"init log_path=x,{SMALL} launch 1 sync wait {WORK} shutdown wait", wait=False, env=env)
    (aged,) = until(lambda: list(tmp_path.glob("x/*/device.1.log.gz")), "a quiet log to age")
    with (aged.parent / ".gpufl-session.lock").open() as lock:
        with pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        run.proceed()
        run.expect("waiting", 2)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    kernels = published(aged.parent, "device").rows("kernel_event")
    assert len(kernels) == KERNELS + 1 and in_order(kernels)
    assert published(aged.parent, "sass").types[-1] == "shutdown" and not (aged.parent / ".tmp").exists()
    window = json.loads((aged.parent / ".gpufl-window.device.1.json").read_text())
    assert (window["session_id"], window["payload_file"]) == (aged.parent.name, aged.name)
    assert window["payload_crc32"] == zlib.crc32(aged.read_bytes())
    run.finish()


@pytest.mark.parametrize("layout", ["flat", "session"])
def test_the_oldest_files_go_beyond_the_limit(gpufl, tmp_path, layout):
    run = gpufl(f"init log_path=x,log_layout={layout},{SMALL},log_max_spool_bytes=8K launch 400 sync shutdown")
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("**/*device.*.log.gz")) <= 8192
    device = flat(tmp_path / "x", "device") if layout == "flat" else published(*tmp_path.glob("x/*"), "device")
    assert len(device.rows("kernel_event")) < run.count("kernel") == 400
    assert device.rows("kernel_event")[-1]["time_ns"] == run.rows("kernel")[-1]["start_ns"]
    assert len(list(tmp_path.glob("x/*/.gpufl-transport-loss.*.json"))) == (layout == "session")


@pytest.mark.standin
def test_a_log_that_cannot_be_deleted_is_emptied_when_it_rotates(record, build, tmp_path, without_sanitizers):
    (tmp_path / "x.device.log").touch()
    as_in_a_container = ["unshare", "-rm", "sh", "-c", 'mount --bind x.device.log x.device.log && exec "$@"', "sh"]
    if subprocess.run([*as_in_a_container, "true"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("a file cannot be mounted here")
    command = gpufl_logs.command(build, f"init log_path=x,{SMALL} {WORK} shutdown")
    assert record.spawn(*as_in_a_container, *command).finish().stderr == ""
    kernels = flat(tmp_path / "x", "device").rows("kernel_event")
    assert len(kernels) == KERNELS and in_order(kernels)


def test_processes_share_a_flat_log(gpufl, tmp_path, report):
    (tmp_path / "x.system.log").write_text('{"type":"job_sta')
    runs = [gpufl(f"init log_path=x,{SMALL} wait {WORK} shutdown", wait=False) for _ in range(3)]
    for run in runs:
        run.expect("waiting")
    for run in runs:
        run.proceed()
    assert [run.finish().stderr for run in runs] == [""] * 3
    assert len(flat(tmp_path / "x", "device").rows("kernel_event")) == 3 * KERNELS
    imported = report("x")
    assert len(imported["runs"]) == 3 and imported["totals"]["kernels"] == 3 * KERNELS
    assert imported["notes"][0]["message"].startswith("1 unreadable line was skipped")


@pytest.mark.parametrize("cause", ["Is a directory", "GPUFL_LOG_MIN_FREE_BYTES"])
def test_logs_that_cannot_be_written_cost_the_tape_nothing(gpufl, tmp_path, cause):
    if cause == "Is a directory":
        (tmp_path / "x.device.log").mkdir()
    env = {"GPUFL_LOG_MIN_FREE_BYTES": "1000000TiB"} if cause.startswith("GPUFL") else {}
    run = gpufl(f"init log_path=x {WORK} shutdown", env=env)
    assert run.count("kernel") == KERNELS and not run.losses
    assert run.stderr.count("gpufl's logs are incomplete") == 1 and cause in run.stderr
    assert [cause in note["message"] for note in run.notes] == [True]


def test_a_write_that_stops_halfway_leaves_whole_lines(record, build, tmp_path):
    command = gpufl_logs.command(build, "init log_path=x launch 6000 sync shutdown")
    limited = ["prlimit", "--fsize=2500000", *command]
    run = record.spawn(*limited, path=tmp_path / "x.tape", env={"WARPTAPE_RING_SIZE": "1M"}).finish()
    assert run.returncode == 0 and "File too large" in run.stderr
    assert 0 < len(flat(tmp_path / "x", "device").rows("kernel_event")) < run.count("kernel")


def test_a_log_that_blocks_does_not_hold_up_the_tape(gpufl, tmp_path):
    with (tmp_path / "x.system.log").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        run = gpufl("init log_path=x repeat 3 { launch 10 sync flush } wait shutdown", wait=False)
        run.expect("waiting")
        assert run.count("kernel") == 30 and not flat(tmp_path / "x", "device", live=True).records
    assert run.finish().stderr == ""
    assert len(flat(tmp_path / "x", "device").rows("kernel_event")) == 30


def test_a_folder_that_cannot_be_made_is_an_error_of_init(gpufl, tmp_path):
    (tmp_path / "file").touch()
    run = gpufl("init log_path=file/x scope a '' { launch 1 } shutdown")
    assert "Not a directory" in run.printed("init")[0]


@pytest.mark.parametrize("layout", ["flat", "session"])
def test_logs_read_back_as_their_tape(gpufl, report, layout):
    gpufl(f"init log_path=x,log_layout={layout},{SMALL},enable_memory_tracking=true {WORK} shutdown")
    own, imported = report("x.tape"), report("x")
    assert imported["complete"] and imported["notes"] == []
    assert imported["time"] == own["time"] and imported["totals"]["launches"] == own["totals"]["launches"]

    def pick(result, table, *keys):
        return [[row[key] for key in keys] for row in result[table]]

    assert pick(imported, "kernels", "name", "p99_ns", "shapes") == pick(own, "kernels", "name", "p99_ns", "shapes")
    assert pick(imported, "scopes", "path", "cpu_ns", "kernels") == pick(own, "scopes", "path", "cpu_ns", "kernels")


def test_a_scope_counts_once_in_a_channel_that_is_read_alone(gpufl, report):
    gpufl("init log_path=x scope a '' { launch 1 sync } shutdown")
    assert [(row["name"], row["calls"]) for row in report("x.scope.log")["scopes"]] == [("a", 1)]


def test_sessions_are_listed_and_reported_with_or_without_their_tape(gpufl, tmp_path):
    gpufl("init app_name=a,log_path=x launch 1 init app_name=b,log_path=x launch 7 shutdown report own.txt")
    assert "Total Kernels:        7\n" in (tmp_path / "own.txt").read_text()
    first, second = json.loads(gpufl("sessions x").stdout)
    assert (first["app"], second["app"], len(first["files"])) == ("a", "b", 3)
    shutil.rmtree(tmp_path / first["path"])
    first, second = json.loads(gpufl("sessions .").stdout)
    assert (first["path"], first["run"]) == ("./x", first["session_id"][:8]) and "run" not in second
    gpufl("init log_path=x launch 3 shutdown report imported.txt", env={"WARPTAPE_OUTPUT": "elsewhere"})
    assert "Total Kernels:        3\n" in (tmp_path / "imported.txt").read_text()


def lines(*records):
    return "".join(json.dumps({"session_id": "S"} | record) + "\r\n" for record in records).encode()


def kernel_batch(*rows):
    columns = ["kernel_id", "dt_ns", "duration_ns", "corr_id"]
    return {"type": "kernel_event_batch", "base_time_ns": 10**18, "columns": columns, "rows": rows}


def test_old_logs_are_read_in_order_and_despite_their_faults(report, tmp_path):
    name = "void operator|<" + "T" * 300
    cut = {"type": "kernel_detail", "corr_id": 2, "grid": "(2,1,1)", "user_scope": f"a|b|{name}"[:255]}
    # The device's dictionary was in a file that rotation has deleted, and a detail is parted from its batch.
    (tmp_path / "o.scope.log").write_bytes(lines({"type": "dictionary_update", "kernel_dict": {"1": name[:127]}}))
    (tmp_path / "o.device.10.log.gz").write_bytes(gzip.compress(lines(kernel_batch([1, 0, 5, 1], [1, -90, 7, 2]))))
    (tmp_path / "o.device.2.log").write_bytes(lines(cut) + b'\n{"type":"kernel_de{"type":"job_start"}\n')
    (tmp_path / "o.device.2.log.gz").write_bytes(gzip.compress(lines(kernel_batch([1, 0, 1000, 9]))))
    (tmp_path / "o.device.log").write_bytes(lines(kernel_batch([2, 50, 1, 3], [2, 60, None, 4])) + b'{"type":"shutd')
    result = report("o.log")
    assert [(row["name"], row["total_ns"]) for row in result["kernels"]] == [(name[:127], 12), ("(unknown 2)", 1)]
    assert [(row["name"], row["gpu_ns"]) for row in result["scopes"]] == [("a", 7), ("b", 7)]
    assert result["time"]["span_ns"] == 141 and not result["complete"]
    assert result["notes"][0]["message"].startswith("3 unreadable lines were skipped")


def test_a_name_full_of_bars_makes_no_endless_tree(report, tmp_path):
    detail = {"type": "kernel_detail", "corr_id": 1, "user_scope": "a|" * 2000}
    (tmp_path / "x.device.log").write_bytes(lines(kernel_batch([1, 0, 5, 1]), detail))
    scopes = report("x")["scopes"]
    assert len(scopes) == 256 and scopes[-1]["gpu_ns"] == 5


def test_a_cut_archive_gives_what_it_holds(report, tmp_path):
    packed = gzip.compress(lines(*(kernel_batch([1, 10 * i, 1, i]) for i in range(2000))))
    (tmp_path / "device.1.log.gz").write_bytes(packed[: len(packed) // 2])
    result = report("device.1.log.gz")
    assert 500 < result["totals"]["kernels"] < 1500 and "it is cut short" in result["notes"][0]["message"]


def test_a_log_without_records_is_an_error(report, tmp_path):
    (tmp_path / "x.device.log").write_text("not json\n")
    assert "line 1: a value was expected" in report("x.device.log")
    (tmp_path / "x.device.log").write_text("\n")
    assert "has no record" in report("x.device.log")


def test_a_real_log(report, without_thread_sanitizer):
    """The import has one thread, and ThreadSanitizer makes it take half of the harness's patience."""
    if not (shared := os.environ.get("WARPTAPE_TEST_DATA")):
        pytest.skip("WARPTAPE_TEST_DATA is not set")
    result = report(Path(shared) / "traces/gpufl-gpt")
    assert (result["totals"]["kernels"], result["totals"]["kernel_time_ns"]) == (77593, 1823692676)
    assert result["complete"] and result["notes"] == []
    assert (result["scopes"][0]["name"], result["scopes"][0]["kernels"]) == ("process:python", 77593)
