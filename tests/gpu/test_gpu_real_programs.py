"""Programs as users run them, under `record` and `watch`: results are unchanged, and counts are exact."""

import os
import pwd
import shutil
import socket
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from checks import operations
from gpu_checks import (
    TIMEOUT_S,
    Expectations,
    await_line,
    built,
    finish_reference,
    floor_kernels,
    kernel_names,
    kernel_scopes,
    script,
    start_floor,
)

MIB = 1 << 20
WORK = Counter(stir=3300, shake=300)  # of pressure.cu


def torchrun():
    python, program = script("torchrun", needs="torch")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr", "127.0.0.1", "--master-port", probe.getsockname()[1]]
    ranks = ["--nproc-per-node", "2", "--local-addr", "127.0.0.1"]
    return [python, "-m", "torch.distributed.run", *ranks, *address, program]


def times(count, kernels):
    return Counter({name: count * each for name, each in kernels.items()})


def expect_unchanged_and_exact(record, command):
    """`command()` runs bare, under the floor probe, recorded and watched, all at once. Gives the last two."""
    env = {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": 1, "OMP_NUM_THREADS": 1}
    bare, floor = record.spawn(*command(), env=env), start_floor(record, *command(), env=env)
    recorded, watched = [record.start(*command(), mode=mode, env=env) for mode in ("record", "watch")]
    result = finish_reference(bare).printed("result")
    with Expectations(recorded.finish(TIMEOUT_S)) as expect:
        expect.equal("result", recorded.printed("result"), result)
        expect.whole_tape(floor_kernels(finish_reference(floor)))
    with Expectations(watched.finish(TIMEOUT_S)) as expect:
        expect.equal("result", watched.printed("result"), result)
        expect.equal("notes", watched.notes, [])
        expect.whole_log(kernel_names(recorded))
    return recorded, watched


def test_hugging_face_generate(record):
    recorded, _ = expect_unchanged_and_exact(record, lambda: script("transformers", needs="transformers"))
    assert recorded.count("kernel") > 3 * 24 * 4 * 10


def test_torch_compile_with_cuda_graphs(record):
    recorded, watched = expect_unchanged_and_exact(record, lambda: script("torch_compiled", needs="torch"))
    assert any(row["graph"] and row["shape"]["name"].startswith("triton_") for row in recorded.rows("kernel"))
    assert len(operations(watched, "graph_launch")) > 50


def test_a_data_loader_that_forks_for_each_epoch(record):
    runs = expect_unchanged_and_exact(record, lambda: script("torch_loader", needs="torch"))
    assert [len(run.streams) for run in runs] == [1, 1]


def test_two_ranks_under_torchrun(record):
    recorded, watched = expect_unchanged_and_exact(record, torchrun)
    for run, kind in (recorded, "kernel"), (watched, "operation"):
        ranks = {
            tuple(stream.labels.get(key) for key in ("rank", "local_rank", "world_size")): work
            for stream in run.streams
            if (work := sum(row["scope"] == ("work",) and bool(row["shape"]) for row in stream.rows(kind)))
        }
        assert ranks == {("0", "0", "2"): 10, ("1", "1", "2"): 20}


def test_a_program_that_starts_torch_profiler(record, tmp_path):
    """The floor probe cannot share CUPTI, so it counts a run that does not profile."""
    command = script("torch_profiler", needs="torch")
    floor = start_floor(record, *command)
    for name in "bare", "record", "watch":
        (tmp_path / name).mkdir()
    # On its own, PyTorch must not tear CUPTI down between profiles: that kills a context with traced graphs.
    bare = record.spawn(*command, "bare", env={"TEARDOWN_CUPTI": 0})
    watched = record.start(*command, "watch", mode="watch", env={"TEARDOWN_CUPTI": 0})
    recorded = record(*command, "record", timeout=TIMEOUT_S)
    with Expectations(recorded) as expect:
        expect.same_as(floor)
    with Expectations(watched.finish(TIMEOUT_S)) as expect:
        expect.equal("result", watched.printed("result"), finish_reference(bare).printed("result"))
        expect.whole_log(kernel_names(recorded))


def test_16_threads_on_16_streams(record, build):
    recorded, watched = expect_unchanged_and_exact(record, lambda: [built(build, "tests/gpu/pressure"), "streams"])
    assert kernel_names(recorded) == times(16, WORK)
    assert kernel_scopes(recorded) == {(f"thread {n}",): WORK.total() for n in range(16)}
    queued = Counter((row["scope"], row["stream"]) for row in operations(watched, "launch") if not row["captured"])
    assert (list(queued.values()), len({stream for _, stream in queued})) == ([3000] * 16, 16)


def test_a_graph_that_is_updated_before_each_replay(record, build):
    recorded, _ = expect_unchanged_and_exact(record, lambda: [built(build, "tests/gpu/pressure"), "updates"])
    assert kernel_names(recorded) == {"stir": 15000, "shake": 3000}


@pytest.mark.alone
def test_a_full_gpu(record, build):
    """A window opens, or is refused, when there is no memory left for CUPTI to start with."""

    def run_twice(run, between=lambda run: None):
        taken = int(await_line(run, "taken"))
        between(run)
        run.proceed()
        await_line(run, "taken", times=2)
        return run.finish(TIMEOUT_S), taken

    command = [built(build, "tests/gpu/pressure"), "full"]
    bare, room = run_twice(record.spawn(*command))
    recorded, recorded_room = run_twice(record.start(*command))
    asked = []
    watched, watched_room = run_twice(
        record.start(*command, mode="watch"), lambda run: asked.append(run.ctl("trace", "--for", "60s"))
    )
    print("MiB less room under record and watch:", (room - recorded_room) // MIB, (room - watched_room) // MIB)
    result = finish_reference(bare).printed("result")
    with Expectations(recorded) as expect:
        expect.equal("result", recorded.printed("result"), result)
        expect.within("memory that the job could not have", room - recorded_room, 0, 64 * MIB)
        expect.whole_tape(3 * WORK.total())
    with Expectations(watched) as expect:
        expect.equal("result", watched.printed("result"), result)
        expect.within("memory that the job could not have", room - watched_room, 0, 2 * MIB)
        expect.whole_log(times(3, WORK))
        if asked[0].returncode or watched.notes:
            expect.within("words on CUPTI", (asked[0].stdout + watched.stderr).count("CUPTI"), 1)
        else:
            expect.equal("the window's kernels", watched.count("kernel"), WORK.total())


@pytest.fixture
def stranger(record, build):
    """Starts commands as `nobody`, in a home that they cannot write, which holds a copy of the product."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to become another user")
    user = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for file in "warptape", "libwarptape.so", "libwarptape-watch.so", "tests/gpu/pressure":
            shutil.copy(built(build, file), home)
        (home / "scratch").mkdir()
        os.chown(home / "scratch", user.pw_uid, user.pw_gid)
        home.chmod(0o555)
        env = {"HOME": home, "WARPTAPE_RING_DIR": None, "XDG_CACHE_HOME": None, "XDG_RUNTIME_DIR": None}
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        yield lambda *command, path=None: record.spawn(
            *command, path=path and home / path, cwd=home, env=env, **identity
        )


def test_a_user_who_is_not_root_with_a_read_only_home(stranger):
    command = ["./pressure", "streams"]
    result = finish_reference(stranger(*command)).printed("result")
    recorded, watched = (
        stranger("./warptape", mode, "-o", f"scratch/{mode}", "--", *command, path=f"scratch/{mode}").finish(TIMEOUT_S)
        for mode in ("record", "watch")
    )
    with Expectations(recorded) as expect:
        expect.equal("result", recorded.printed("result"), result)
        expect.whole_tape(16 * WORK.total())
    with Expectations(watched) as expect:
        expect.equal("result", watched.printed("result"), result)
        expect.equal("notes", watched.notes, [])
        expect.whole_log(times(16, WORK))
