"""warptape.record, trace, flush and available, and importing the package."""

import json
import os
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from checks import capture, kernels, pick

ROOT = Path(__file__).resolve().parents[1]


def printed(run, word):
    return [json.loads(text) for text in run.printed(word)]


def test_again_and_again_after_cuda_has_started(python):
    run = python("""
        import driver, warptape
        driver.launch("other")
        recording = warptape.record()
        for count in (1, 2, 3):
            assert not warptape.is_recording()
            with recording:
                assert warptape.is_recording() and warptape.available() and warptape.Recording.running() is recording
                driver.launch(times=count)
            driver.launch("other")
            print("kernels", recording.tape.report["totals"]["kernels"])
            assert recording.missing == [] and recording.tape.report["complete"]
            assert recording._repr_html_() == recording.tape._repr_html_()
        print("path", recording.path)
    """)
    assert printed(run, "kernels") == [1, 2, 3]
    assert {name for name, _ in kernels(run)} == {"empty"}
    assert Path(run.printed("path")[0]).parent == run.path


def test_states_and_nesting_are_refused_clearly(python):
    run = python("""
        import driver, warptape

        def refused(action):
            try:
                action()
            except warptape.errors.StateError as error:
                print("refused", error)

        recording = warptape.record()
        refused(lambda: recording.path)
        assert recording.stop() is recording and recording._repr_html_() is None
        warptape.flush()
        recording.start()
        refused(recording.start)
        refused(warptape.record("inner").start)
        refused(lambda: recording.tape)
        driver.launch()
        driver.sync()
        warptape.flush()
        print("flushed", warptape.open(recording.path).report["totals"]["kernels"])
        del recording
        warptape.Recording.running().stop().stop()
        assert warptape.Recording.running() is None
    """)
    causes = ["has not started", "do not nest", "do not nest", "has not stopped"]
    assert all(cause in message for cause, message in zip(causes, run.printed("refused"), strict=True))
    assert printed(run, "flushed") == [1]
    assert run.report()["complete"]


def test_an_exception_passes_through_a_closed_tape(python):
    run = python("""
        import driver, signal, sys, warptape
        for action in (lambda: 1 / 0, lambda: signal.raise_signal(signal.SIGINT), sys.exit):
            try:
                with warptape.record() as recording, warptape.scope("work"):
                    driver.launch()
                    action()
            except BaseException as error:
                print("caught", type(error).__name__, recording.tape.report["complete"])
    """)
    assert run.printed("caught") == ["ZeroDivisionError True", "KeyboardInterrupt True", "SystemExit True"]
    assert kernels(run) == [("empty", ("work",))] * 3


def test_other_threads_run_and_an_interrupt_waits_while_stop_does(python):
    run = python(
        """
        import driver, sys, threading, warptape

        def answer():
            sys.stdin.readline()
            while warptape.Recording.running():
                pass
            print("answered")

        try:
            with warptape.record() as recording:
                driver.launch()
                threading.Thread(target=answer).start()
                print("started")
                threading.Event().wait()
        except KeyboardInterrupt:
            print("kernels", recording.tape.report["totals"]["kernels"])
        """,
        wait=False,
    )
    run.expect("started")
    writer = run.recorder.stop_writer()
    run.process.send_signal(signal.SIGINT)
    run.proceed()
    run.expect("answered")
    run.process.send_signal(signal.SIGINT)
    os.kill(writer, signal.SIGCONT)
    assert run.finish().returncode == 0, run.stderr
    assert printed(run, "kernels") == [1]


def test_options_in_python_types(python, tmp_path):
    (tmp_path / "file.conf").write_text("job = from the file\n")
    run = python(
        """
        import datetime, pathlib, driver, warptape
        options = {"stacks": True, "max_size": "500M", "ring_size": 2 << 20, "max_age": None, "launches": 2}
        options |= {"telemetry": datetime.timedelta(0), "config": pathlib.Path("file.conf")}
        with warptape.record(pathlib.Path("run"), **options):
            driver.launch(times=5)
        try:
            warptape.record(delay="1s", profiler_range=True).start()
        except ValueError as error:
            print("refused", error)
        assert not warptape.is_recording()
        """,
        env={"WARPTAPE_OUTPUT": "elsewhere"},
    )
    assert "stacks" in capture(run)
    assert (run.stream.labels["job"], run.count("kernel"), run.count("host_sample")) == ("from the file", 2, 0)
    assert run.printed("refused")[0].startswith("delay, scope and profiler_range")


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"max_sise": 1}, TypeError, "'max_sise'; did you mean 'max_size'"),
        ({"output": "x"}, TypeError, "did you mean 'path'"),
        ({"stall": "1s"}, TypeError, "unexpected keyword argument 'stall'"),
        ({"path": 3}, TypeError, "'path' must be str or os.PathLike, not int"),
        ({"path": ""}, ValueError, "path: the value is empty"),
        ({"torch": "yes"}, TypeError, "'torch' must be bool"),
        ({"max_size": True}, TypeError, "'max_size' must be int or"),
        ({"max_size": "big"}, ValueError, "max_size: 'big' is not a size"),
        ({"ring_size": 5}, ValueError, "ring_size: '5' is not at least"),
        ({"launches": -1}, ValueError, "launches: '-1' is not a whole number"),
        ({"telemetry": 100}, ValueError, 'telemetry: 100 has no unit; give "100s", "100ms"'),
        ({"delay": timedelta(seconds=-1)}, ValueError, "delay: .* is not a duration"),
        ({"graphs": "all"}, ValueError, "graphs: 'all' is not one of"),
        ({"job": "a\0b"}, ValueError, "job: the value contains a NUL"),
        ({"job": "\ud800"}, ValueError, "job: .* surrogates"),
    ],
)
def test_a_wrong_option_is_named_before_anything_starts(warptape, arguments, kind, message):
    with pytest.raises(kind, match=message):
        warptape.record(**arguments)


@pytest.mark.parametrize("bound", [{"duration": 2}, {"duration": "soon"}, {"duration": 0}, {"launches": 0}])
def test_a_wrong_bound_is_named(warptape, bound):
    with pytest.raises(warptape.errors.UsageError, match=f"^{next(iter(bound))}: "):
        warptape.trace(**bound)


def test_numpy_s_flags_are_flags(warptape):
    numpy = pytest.importorskip("numpy")
    recording = warptape.record(stacks=numpy.True_, quiet=numpy.False_, trace=numpy.False_)
    assert recording._settings == (b"stacks=true", b"quiet=false") and recording._trace is False


def test_trace_windows(python):
    run = python("""
        import driver, warptape
        with warptape.trace() as window:
            assert not window and window.reason
        with warptape.record(trace=False):
            driver.launch("other")
            with warptape.trace() as window:
                assert window
                with warptape.trace() as inner:
                    assert not inner
                driver.launch()
            driver.launch("other")
            bounded = warptape.trace(launches=2)
            driver.launch(times=2)
            driver.launch("other")
            while not (window := warptape.trace("1h")):
                pass
            bounded.stop()
            driver.launch()
            window.stop()
            driver.launch("other")
    """)
    assert kernels(run) == [("empty", ())] * 4


@pytest.mark.parametrize("mode", ["record", "watch"])
def test_under_a_launcher_it_joins_and_reads_its_own_part(python, mode, tmp_path):
    script = """
        import driver, warptape
        with warptape.scope("before"):
            driver.launch("other")
        driver.sync()
        for count in (2, 3):
            with warptape.record("ignored") as recording, warptape.scope("inside"):
                driver.launch(times=count)
            driver.launch("other")
            driver.sync()
            warptape.flush()
            print("kernels", *(f"{row['name']}:{row['calls']}" for row in recording.tape.report["kernels"]))
        assert warptape.is_recording()
    """
    run = python(script, mode=mode)
    assert run.printed("kernels") == ["empty:2", "empty:3"]
    assert run.count("kernel") == (8 if mode == "record" else 5)
    assert ("before",) in pick(run.rows("range"), "scope")
    assert not (tmp_path / "ignored").exists()


@pytest.mark.standin
def test_children_neither_stop_nor_disturb_the_recording(python):
    run = python("""
        import multiprocessing, os, driver, warptape

        def work():
            assert not warptape.is_recording() and warptape.Recording.running() is None
            with warptape.record(), warptape.scope("child"):
                driver.launch("other")

        if __name__ == "__main__":
            with warptape.record() as recording, warptape.scope("parent"):
                for method in ("fork", "spawn"):
                    child = multiprocessing.get_context(method).Process(target=work)
                    child.start()
                    child.join()
                    assert child.exitcode == 0
                if pid := os.fork():
                    assert os.waitpid(pid, 0)[1] == 0
                    driver.launch()
            if pid:
                print("kernels", recording.tape.report["totals"]["kernels"])
    """)
    assert printed(run, "kernels") == [1]
    assert sorted(map(kernels, run.streams)) == [[("empty", ("parent",))], *[[("other", ("child",))]] * 2]
    assert run.report()["complete"]


@pytest.mark.standin
def test_without_a_gpu_the_result_says_what_is_missing(python):
    script = """
        import json, warptape
        assert not warptape.available()
        print("reason", warptape.available().reason)
        with warptape.record() as recording, warptape.scope("work"):
            pass
        print("missing", json.dumps(recording.missing))
    """
    run = python(script, standins=())
    assert "driver" in run.printed("reason")[0]
    assert printed(run, "missing") == [pick(run.notes, "message")] != [[]]
    assert pick(run.rows("range"), "scope") == [("work",)]
    assert run.count("host_sample")


@pytest.mark.standin
def test_a_pause_is_among_what_is_missing(python, record):
    script = """
        import driver, subprocess, sys, warptape
        with warptape.record("run") as recording:
            driver.launch()
            warptape.flush()
            subprocess.run([sys.argv[1], "ctl", "run", "pause"], check=True)
        print("missing", *(sentence for sentence in recording.missing if "paused" in sentence))
    """
    assert "was not traced for" in python(script, record.program).printed("missing")[0]


def test_the_example(python):
    run = python(ROOT / "examples/scopes.py")
    calls = dict(pick(run.report()["scopes"], "name", "calls"))
    assert (calls["forward"], calls["decode"]) == (10, 4)
    assert "load_batch" in run.stdout


def test_importing_starts_nothing_and_loads_no_framework(python, record):
    run = python("""
        import os, sys
        before = dict(os.environ), set(sys.modules)
        from warptape import *
        import warptape
        assert open is not warptape.open and dict(os.environ) == before[0] and len(os.listdir("/proc/self/task")) == 1
        print("foreign", *{name.partition(".")[0] for name in sys.modules.keys() - before[1]} - sys.stdlib_module_names)
        print("loaded", *{line.rpartition("/")[2].strip() for line in open("/proc/self/maps") if "libwarptape" in line})
        print("version", warptape.__version__)
        from warptape import tape
        assert not hasattr(tape, "__wrapped__") and "warptape.tape" not in sys.modules
        assert issubclass(warptape.tape.LossWarning, Warning) and warptape.tape is sys.modules["warptape.tape"]
        assert tape.Tape is warptape.tape.Tape and "Table" in dir(tape)
    """)
    assert (run.printed("foreign"), run.printed("loaded")) == (["warptape"], ["libwarptape.so"])
    assert run.printed("version")[0] == record.warptape("--version").stdout.split()[-1]


def test_an_older_recorder_in_the_process_is_named(python, tmp_path):
    old = tmp_path / "libwarptape.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libwarptape.so", "-o", old], check=True)
    run = python("import ctypes, sys; ctypes.CDLL(sys.argv[1]); import warptape", old, status=1)
    assert f"ImportError: {old} is older than this package" in run.stderr


@pytest.mark.parametrize("imports", ["warptape, torch._dynamo", "torch._dynamo, warptape"])
def test_scope_is_offered_to_the_compiler_in_either_order_of_imports(python, tmp_path, imports):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/_dynamo.py").write_text(
        "offered = []\ndef substitute_in_graph(function): return lambda stand_in: offered.append(function)"
    )
    python(f"import {imports}; assert torch._dynamo.offered == [warptape.scope]")


def test_a_start_that_fails_or_is_interrupted_leaves_nothing_running(python, tmp_path):
    (tmp_path / "file").touch()
    run = python("""
        import sys, warptape

        def interrupt(frame, event, function):
            if event == "c_return" and function is warptape._recording.start:
                raise KeyboardInterrupt

        for path, hook in (("file/run", None), ("run", interrupt)):
            sys.setprofile(hook)
            try:
                warptape.record(path).start()
            except BaseException as error:
                print("caught", type(error).__name__, warptape.is_recording(), "file/run" in str(error))
    """)
    assert run.printed("caught") == ["UsageError False True", "KeyboardInterrupt False False"]
    assert run.report()["complete"]


def test_a_failure_to_stop_is_a_warning(python):
    run = python("""
        import ctypes, driver, warptape
        with warptape.record() as recording:
            driver.launch()
            ctypes.CDLL("libwarptape.so").wt_stop(None)
        print("missing", len(recording.missing), recording.tape.report["totals"]["kernels"])
    """)
    assert run.printed("missing") == ["1 1"]
    assert "RuntimeWarning: the recording may be incomplete" in run.stderr
