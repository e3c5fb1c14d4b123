"""warptape.testing: the cache of results, and its key."""

import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

A, B, C = ("a" * 64, "b" * 64, "c" * 64)
SCRIPT = "launch empty sync pid"


@pytest.fixture
def cache(testing, tmp_path):
    return testing.Cache(tmp_path / "cache", "100KiB")


@pytest.fixture
def fetch(cache, tmp_path_factory):
    """Gives the entry, and what the result holds."""

    def fetch(key, contents=b"new", keep=True, pause=0):
        into = tmp_path_factory.mktemp("into")

        def produce():
            time.sleep(pause)
            (into / "result").write_bytes(contents)
            return keep

        return cache.fetch(key, into, produce), (into / "result").read_bytes()

    return fetch


def kept(cache):
    return sorted(path.name for path in cache.directory.glob("*"))


def test_a_run_is_recorded_once(testing, play, surroundings, cache):
    first, second = (testing.run(play(SCRIPT), cache=cache, env={"MY_TOKEN": "hunter2hunter2"}) for _ in range(2))
    assert (first.cached.hit, second.cached.hit) == (False, True)
    assert (first.stdout, first.cached.created) == (second.stdout, second.cached.created)
    assert cache.directory.stat().st_mode & 0o777 == 0o700
    assert not [path for path in cache.directory.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert not [row for row in second.tape["string"] if "hunter2" in row["text"]]
    cache.clear()
    assert (kept(cache), len(second.kernels), second.tape.report["totals"]["kernels"]) == ([], 1, 1)


@pytest.mark.parametrize(
    ("script", "how"),
    [
        ("exit 1", {"check": False}),
        ("print hunter2hunter2", {"env": {"API_KEY": "hunter2hunter2"}}),
        ("tally count", {}),
        ("print --data=.", {}),
        pytest.param("", {"env": {"STANDIN_DROP_EVERY": 1}, "partial": True}, marks=pytest.mark.standin),
    ],
    ids=["failed", "secret", "writes its argument", "is given a folder", "lossy"],
)
def test_runs_that_are_not_kept(testing, play, surroundings, cache, script, how):
    assert testing.run(play(f"{SCRIPT} {script}"), cache=cache, **how).cached is None
    assert kept(cache) == []


def test_a_wrapper_is_kept_only_with_its_inputs_declared(testing, play, surroundings, cache):
    command = ["sh", "-c", '"$@"', "sh", *play(SCRIPT)]
    assert testing.run(command, cache=cache).cached is None
    declared = {"cache": cache, "inputs": command[4]}
    assert testing.run(command, **declared).cached.key != testing.run(command, stacks=True, **declared).cached.key


def test_interpreters_and_scripts_are_known(warptape, tmp_path):
    reads_other_files = importlib.import_module("warptape.testing._fingerprint").reads_other_files
    (tmp_path / "linked").symlink_to(sys.executable)
    (tmp_path / "script").touch(0o700)
    assert [reads_other_files([name], tmp_path, {}) for name in ("./linked", "./script", "true")] == [True, True, False]


@pytest.mark.standin
def test_what_the_key_covers(testing, surroundings, build, tmp_path):
    (tmp_path / "main.c").write_text("int value(void); int main(void) { return value(); }")
    (tmp_path / "value.c").write_text("int value(void) { return 0; }")
    subprocess.run(
        "cc -shared -o libvalue.so value.c && cc -o main main.c -L. -lvalue -Wl,-rpath,'$ORIGIN'",
        shell=True,
        check=True,
    )
    (tmp_path / "data/inner").mkdir(parents=True)
    for name in ("data/inner/file", "named", "flagged", "settings"):
        (tmp_path / name).write_text("1")

    def key(*arguments, ignore_env=(), **variables):
        command = ["./main", "named", "--from=flagged", *arguments]
        environment = os.environ | {"SETTINGS": "settings"} | variables
        return testing.fingerprint(command, inputs=["data"], environment=environment, ignore_env=ignore_env)

    keys = [key()]
    assert key(PYTEST_XDIST_WORKER="gw9") == key(JOB="7", ignore_env=["J*"]) == keys[0]
    keys += [key("more"), key(JOB="7")]
    for name in ("main", "libvalue.so", "data/inner/file", "named", "flagged", "settings"):
        with (tmp_path / name).open("ab") as file:
            file.write(b"2")
        keys.append(key())
    # The machine is looked up once for each value of the variables that can change it.
    hidden = ["STANDIN_*", "CUDA_TURN"]
    keys.append(key(STANDIN_DEVICES="2", CUDA_TURN="1", ignore_env=hidden))
    keys.append(key(STANDIN_CUDA_VERSION="13010", CUDA_TURN="2", ignore_env=hidden))
    assert key(CUDA_TURN="3", ignore_env=hidden) == keys[-3]
    assert len(set(keys)) == len(keys)
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(FileNotFoundError, match="data does not exist"):
        key()


def test_the_entry_used_longest_ago_goes_first(cache, fetch):
    large = bytes(35_000)
    assert [fetch(key, large)[0].hit for key in (A, B, A)] == [False, False, True]
    (cache.directory / "notes.txt").write_text("not the cache's")
    fetch(C, large)
    assert kept(cache) == [A, C, "notes.txt"]
    assert fetch(B, bytes(200_000)) == (None, bytes(200_000))
    assert kept(cache) == [A, C, "notes.txt"]


@pytest.mark.parametrize("name", ["manifest.json", "files/result"])
def test_a_damaged_entry_is_made_again(cache, fetch, name):
    (fetch(A, b"old")[0].directory / name).write_bytes(b"[1]")
    assert [(entry.hit, contents) for entry, contents in (fetch(A), fetch(A))] == [(False, b"new"), (True, b"new")]


def test_those_who_ask_at_once_share_one_result(fetch):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda number: fetch(A, bytes([number]), pause=0.05), range(6)))
    assert sorted(entry.hit for entry, _ in results) == [False] + [True] * 5
    assert len({contents for _, contents in results}) == 1


def test_a_process_that_is_killed_while_storing_leaves_no_entry_and_no_lock(cache, fetch, package, tmp_path):
    source = f"""if True:
        import os, pathlib, warptape.testing
        pathlib.Path.rename = lambda *_: os.kill(os.getpid(), 9)
        os.mkdir("into")
        produce = lambda: pathlib.Path("into/result").write_text("old")
        warptape.testing.Cache("cache").fetch("{A}", pathlib.Path("into"), produce)
    """
    killed = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, env={"PYTHONPATH": package})
    assert (killed.returncode, kept(cache)) == (-signal.SIGKILL, [f"{A}.lock", f"{A}.partial"])
    fetch(B)
    assert kept(cache) == [B]
    assert fetch(A)[1] == b"new"


def test_a_cache_that_cannot_be_used_only_warns(cache, fetch, testing):
    cache.directory.write_text("a file")
    with pytest.warns(UserWarning, match="cannot be used"):
        assert fetch(A) == (None, b"new")
    with pytest.raises(ValueError, match="not a key"):
        fetch("../elsewhere")
    with pytest.raises(ValueError, match=r"the cache's size.*lots"):
        testing.Cache(cache.directory, "lots")
