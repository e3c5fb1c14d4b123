"""Child processes, labels, secrets, and recording without a launcher."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from checks import kernels, pick
from harness import PATIENCE_S, until

import tape


def test_labels_of_a_process_and_its_launcher(record, play):
    run = record(*play("pid launch empty sync exit 3"))
    labels, launcher = run.stream.labels, run.launcher.labels
    assert (labels["pid"], labels["parent_pid"]) == (run.expect("pid"), launcher["pid"])
    assert launcher["pid"] == str(run.process.pid)
    assert labels["host"] == launcher["host"] == socket.gethostname()
    assert labels["command"] == launcher["command"] == " ".join(play("pid launch empty sync exit 3"))
    assert labels["version"] in record.warptape("--version").stdout
    assert {"driver", "cupti"} <= set(labels)
    assert not {"rank", "local_rank", "world_size", "job", "restart"} & set(labels)
    assert pick(run.stream.rows("end"), "ending") == [1]
    assert pick(run.launcher.rows("end"), "exit_status", "signal") == [(3, None)]
    assert run.stream.segments[0].run == run.launcher.segments[0].run


def test_forked_and_spawned_ranks_each_get_a_stream(record, play):
    forked = "setenv RANK 0 fork { push r0 launch empty pop sync }"
    spawned = "setenv RANK 1 fork { exec { push r1 launch other launch other pop sync } }"
    run = record(*play(f"{forked} {spawned} join"), env={"WORLD_SIZE": 2})
    assert run.returncode == 0
    assert sorted((s.labels["rank"], s.labels["world_size"], kernels(s)) for s in run.streams) == [
        ("0", "2", [("empty", ("r0",))]),
        ("1", "2", [("other", ("r1",))] * 2),
    ]
    assert len({stream.segments[0].run for stream in tape.read(run.path)}) == 1
    report = run.report()
    assert (len(report["processes"]), report["totals"]["kernels"], report["complete"]) == (2, 3, True)


def test_a_child_forked_after_nvtx_began_gets_its_own_stream(record, play):
    run = record(*play("pid push parent fork { pid push child launch empty pop sync } join pop launch other sync"))
    assert run.returncode == 0
    parent, child = ({s.labels["pid"]: s for s in run.streams}[pid] for pid in run.printed("pid"))
    assert child.labels["parent_pid"] == parent.labels["pid"]
    assert kernels(parent) == [("other", ())]
    assert pick(parent.rows("range"), "scope") == [("parent",)]
    assert [(name, scope[-1]) for name, scope in kernels(child)] == [("empty", "child")]
    assert set(pick(child.rows("call"), "thread")) == {int(child.labels["pid"])}


@pytest.mark.parametrize("ending", ["_exit 0", pytest.param("exit 0", marks=pytest.mark.standin)])
def test_workers_forked_from_a_cuda_process_leave_it_alone(record, play, ending):
    workers = f"fork {{ {ending} }} fork {{ mark worker {ending} }} join"
    run = record.start(*play(f"push step launch empty wait {workers} launch empty pop sync"))
    # Forking while a thread is starting leaves AddressSanitizer's own locks held in the child.
    until(lambda: run.count("kernel"), "the parent's threads to be running")
    assert run.finish().returncode == 0
    parent, worker = run.streams
    assert kernels(parent) == [("empty", ("step",))] * 2
    assert pick(parent.rows("end"), "ending") == [1]
    assert (parent.count("mark"), pick(worker.rows("mark"), "name"), worker.count("kernel")) == (0, ["worker"], 0)
    assert run.losses == {}


def test_exec_ends_one_stream_and_begins_another(record, play):
    run = record(*play("pid mark before exec { mark after launch empty sync }"))
    assert run.returncode == 0
    assert [(s.labels["pid"], pick(s.rows("mark"), "name"), s.count("kernel")) for s in run.streams] == [
        (run.expect("pid"), ["before"], 0),
        (run.expect("pid"), ["after"], 1),
    ]


def test_a_child_that_outlives_the_command_is_recorded_to_its_end(record, play):
    job = record.start(*play("fork { launch empty sync pid wait launch other sync } wait"))
    job.expect("pid")
    os.kill(int(until(lambda: job.streams, "the stream")[0].labels["parent_pid"]), signal.SIGTERM)
    assert job.process.wait(PATIENCE_S) == -signal.SIGTERM
    job.finish()
    record.settle()
    assert (kernels(job), job.report()["complete"]) == ([("empty", ()), ("other", ())], True)


def test_recording_outlives_the_thread_that_started_it(record, play):
    job = record.start(*play("thread { launch empty sync } join wait launch other sync"))
    until(lambda: job.count("kernel"), "the first kernel")
    assert kernels(job.finish()) == [("empty", ()), ("other", ())]


@pytest.mark.standin
def test_exit_while_other_threads_are_launching(record, play):
    busy = "thread { repeat 1000000000 { push step launch empty pop sync } }"
    job = record.start(*play(f"init mark start {busy} {busy} wait exit 3"))
    until(lambda: job.count("kernel"), "kernels")
    assert job.finish().returncode == 3
    assert job.report()["complete"] is True


def test_the_writer_is_not_a_child_that_the_job_could_wait_for(record, play):
    run = record(*play("mark m join print alone"))
    assert (run.stdout, run.count("mark")) == ("alone\n", 1)


def test_a_job_may_close_and_reuse_every_descriptor(record, play):
    run = record(*play("mark before reuse_descriptors repeat 5000 { mark after } print done"))
    assert (run.returncode, run.stdout) == (0, "done\n")
    assert (run.count("mark"), run.report()["complete"]) == (5001, True)


def test_a_relative_output_holds_when_the_job_changes_directory(record, play):
    command = [record.program, "record", "-o", "relative", "--", "sh", "-c", 'cd logs && exec "$@"', "sh"]
    run = record.spawn(*command, *play("mark m"), path=record.folder / "relative").finish()
    assert run.count("mark") == 1


LABEL_SOURCES = {
    "rank": ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX"],
    "local_rank": ["LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"],
    "world_size": ["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"],
    "job": ["WARPTAPE_JOB", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID"],
    "restart": ["TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"],
}


@pytest.mark.parametrize("first", range(6))
def test_a_label_comes_from_the_first_variable_that_is_set(record, play, first):
    values = {name: str(i) for i, name in enumerate(name for names in LABEL_SOURCES.values() for name in names)}
    env = {name: values[name] for names in LABEL_SOURCES.values() for name in names[first:]}
    labels = record(*play("mark m"), env=env).stream.labels
    assert {key: labels.get(key) for key in LABEL_SOURCES} == {
        key: values[names[first]] if first < len(names) else None for key, names in LABEL_SOURCES.items()
    }


def test_secrets_are_not_stored(record, play):
    words = {
        "--api-key=HIDDEN1": "--api-key=***",
        "DB_PASSWORD=HIDDEN2": "DB_PASSWORD=***",
        "--Auth=HIDDEN3": "--Auth=***",
        "postgres://user:HIDDEN4@example.invalid/db": "postgres://user:***@example.invalid/db",
        "hf_" + "HIDDEN5" * 5: "***",
        "--export=WANDB_API_KEY=HIDDEN9": "--export=WANDB_API_KEY=***",
        "--db=mysql://u:HID;DEN(HIDDEN@h/db": "--db=mysql://u:***@h/db",
        "--max-tokens=5": "--max-tokens=5",
        "--epochs=3": "--epochs=3",
    }
    # The script ends before it reaches these words.
    command = [*play("mark m exit 0"), "--token", "HIDDEN6", *words]
    run = record(*command, env={"AWS_SECRET_ACCESS_KEY": "HIDDEN7", "HARMLESS": "HIDDEN8"})
    for stream in run.stream, run.launcher:
        stored = stream.labels["command"].replace("'", "").split()
        assert stored[5:] == ["--token", "***", *words.values()]
        assert "HIDDEN" not in repr([segment.strings for segment in stream.segments])
    assert "HIDDEN" not in run.stderr


def test_recording_into_a_directory_again_adds_a_run(record, play):
    first = record(*play("mark first"))
    before = {file: file.read_bytes() for file in first.path.rglob("*.wts")}
    second = record(*play("mark second"), path=first.path)
    assert {file: file.read_bytes() for file in before} == before
    assert pick(second.rows("mark"), "name") == ["first", "second"]
    assert len({stream.segments[0].run for stream in second.streams}) == 2


def test_variables_alone_switch_recording_on(record, play):
    path = record.folder / "new/run"
    run = record.spawn(*play("push step launch empty pop sync exit 5"), env=record.injection(path), path=path).finish()
    assert (run.returncode, run.stdout, run.stderr) == (5, "", "")
    assert [stream.labels["role"] for stream in tape.read(path)] == ["process"]
    assert kernels(run) == [("empty", ("step",))]
    assert run.report()["complete"] is True


def test_without_a_launcher_the_job_label_makes_the_run(record, play):
    path = record.folder / "run"
    for job in "7", "7", "8":
        run = record.spawn(*play("mark m"), env=record.injection(path) | {"SLURM_JOB_ID": job}, path=path).finish()
    first, second, third = (stream.segments[0].run for stream in run.streams)
    assert first == second != third


def test_the_library_finds_its_writer_in_the_bin_directory(record, play):
    path, library = record.folder / "run", record.folder / "lib/libwarptape.so"
    for source, folder in (record.library, "lib"), (record.program, "bin"):
        (record.folder / folder).mkdir()
        shutil.copy(source, record.folder / folder)
    env = {"NVTX_INJECTION64_PATH": library, "WARPTAPE_OUTPUT": path}
    assert record.spawn(*play("mark m"), env=env, path=path).finish().count("mark") == 1


def test_a_library_without_its_writer_says_so(record, play):
    library = shutil.copy(record.library, record.folder)
    env = {"NVTX_INJECTION64_PATH": library, "CUDA_INJECTION64_PATH": library, "WARPTAPE_OUTPUT": record.folder / "run"}
    run = record.spawn(*play("mark m launch empty sync print done"), env=env).finish()
    assert (run.returncode, run.stdout) == (0, "done\n")
    (message,) = run.stderr.splitlines()
    assert "the warptape program is not in" in message
    assert str(record.folder) in message


def test_the_library_needs_libc_alone_and_exports_only_its_api_and_entry_points(build):
    def tool(*command):
        return subprocess.run([*command, build / "libwarptape.so"], capture_output=True, text=True, check=True).stdout

    if not shutil.which("readelf"):
        pytest.skip("needs binutils")
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", tool("readelf", "-d")))
    if any("san.so" in name for name in needed):
        pytest.skip("a sanitizer brings its own library")
    # All of these are parts of glibc.
    assert {name for name in needed if not re.match(r"ld-linux|lib(dl|pthread|rt)\.so", name)} == {"libc.so.6"}
    exported = {line.split()[-1] for line in tool("nm", "-D", "--defined-only").splitlines()}
    headers = Path(__file__).resolve().parents[1] / "include/warptape"
    text = "".join((headers / name).read_text() for name in ("common.h", "record.h", "listen.h"))
    entry_points = {"InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"}
    assert exported == entry_points | set(re.findall(r"^WT_API [^(]*?(\w+)\(", text, re.MULTILINE))


def test_a_process_ends_with_its_last_thread(record, play, without_thread_sanitizer):
    run = record(*play("mark m end_thread"), options=["-q"])
    assert (run.returncode, run.count("mark"), pick(run.stream.rows("end"), "ending")) == (0, 1, [1])


def test_cancelling_the_thread_that_starts_the_recording_blocks_nobody(record, play):
    run = record(*play("thread { cancel mark first } join mark second"), options=["-q"])
    assert (run.returncode, pick(run.rows("mark"), "name")) == (0, ["first", "second"])
