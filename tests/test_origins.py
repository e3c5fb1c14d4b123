"""The Python line of each launch, and how `record --python` gets into a job. test_origins_torch.py has PyTorch."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest
from origin_checks import PROGRAMS, chains, innermost, line_of, lines

WITHOUT_PACKAGE = {"PYTHONPATH": PROGRAMS}
FLAG = {"mode": "record", "options": ["--python"]}


def users_lines(run, kind="kernel"):
    """For each row, its lines as (function, line), without those of the tests' driver."""
    return [[(name, line) for file, name, line in lines(chain) if file != "driver.py"] for chain in chains(run, kind)]


def test_each_python_gives_the_lines_that_it_reports_itself(python, each_python):
    run = python(
        """
        import asyncio, contextlib, json, sys, threading, traceback, driver

        def launch():
            print("stack", json.dumps([f.lineno for f in (driver.launch() or traceback.extract_stack()) if f.filename == __file__]))

        class Model:
            def __init__(self):
                launch()

        def generator():
            while True:
                yield launch()

        async def task():
            await asyncio.sleep(0)
            launch()

        @contextlib.contextmanager
        def manager():
            yield launch()

        for _ in zip(range(20), generator()):  # Often enough for the interpreter to specialize.
            Model()
            launch()
        asyncio.run(task())
        with manager():
            thread = threading.Thread(target=launch)
            thread.start()
            thread.join()
        """,  # noqa: E501
        interpreter=each_python,
        env=WITHOUT_PACKAGE,
        **FLAG,
    )
    assert [str([line for _, line in found]) for found in users_lines(run)] == run.printed("stack")
    assert len(run.printed("stack")) == 63
    assert {file for chain in chains(run) for file, _, _ in lines(chain)} == {"script0.py", "driver.py"}
    assert not run.notes


def test_code_at_the_address_of_freed_code_has_its_own_lines(python, each_python):
    run = python(
        """
        import driver
        for cell in range(50):
            code = compile("\\n" * cell + "driver.launch()", f"cell{cell}", "exec")
            print("address", id(code))
            exec(code)
            del code
        """,
        interpreter=each_python,
        **FLAG,
    )
    assert len(set(run.printed("address"))) < 50
    assert [lines(chain)[1] for chain in chains(run)] == [(f"cell{i}", "<module>", i + 1) for i in range(50)]


def test_frameworks_are_left_out_and_other_packages_are_not(python, tmp_path):
    folders = ["site-packages/triton", "site-packages/models", "torch", "cache"]
    files = ["jit.py", "gpt.py", "train.py", f"c{'a2' * 25}z.py"]
    paths = [str(tmp_path / folder / file) for folder, file in zip(folders, files, strict=True)]
    source = "import sys, driver\nfor path in sys.argv[1:]: exec(compile('driver.launch()', path, 'exec'))"
    run = python(source, *paths, **FLAG)
    assert [[file for file, _, _ in lines(chain)[1:-2]] for chain in chains(run)] == [[], ["gpt.py"], ["train.py"], []]


def test_deep_stacks_keep_their_innermost_lines(python):
    source = "import driver\ndef down(n): return down(n - 1) if n else driver.launch()\ndown(500)"
    (chain,) = chains(python(source, **FLAG))
    assert [name for _, name, _ in lines(chain)] == ["down"] * 46 + ["launch", "call"]


def test_copies_allocations_and_waits_have_lines(python):
    run = python("import driver\nblock = driver.alloc(64)\ndriver.upload(block, 64)\ndriver.sync()", **FLAG)
    assert users_lines(run, "copy") == [[("<module>", 3)]]
    assert users_lines(run, "call")[-3:] == [[("<module>", line)] for line in (2, 3, 4)]


def test_attach_is_counted_and_leaves_nothing_behind(python):
    run = python(
        """
        import driver, sys
        from warptape import origins
        origins.detach()
        driver.launch()
        origins.attach(), origins.attach(torch=True), origins.detach()
        driver.launch()
        origins.detach()
        driver.launch()
        assert "torch" not in sys.modules
        try:
            origins.attach(torch="yes")
        except TypeError as error:
            print("refused", error)
        """,
        mode="record",
    )
    assert users_lines(run) == [[], [("<module>", 7)], []]
    assert run.printed("refused") == ["torch must be True or False, not 'yes'"]


def test_a_watched_job_has_lines_in_its_windows(python):
    source = "import driver, warptape\ndriver.launch()\nwith warptape.trace():\n    driver.launch()\n    driver.sync()"
    assert users_lines(python(source, mode="watch", options=["--python"])) == [[("<module>", 4)]]


def test_a_jobs_own_package_shares_the_launchers_attachment(python):
    source = "import driver\nfrom warptape import origins\norigins.attach(), origins.detach()\ndriver.launch()"
    assert users_lines(python(source, **FLAG)) == [[("<module>", 4)]]


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_children_have_lines_and_idle_ones_no_stream(python, method):
    source = """
        import multiprocessing, sys, driver
        def work():
            driver.launch()
        if __name__ == "__main__":
            for target in (work, int):
                child = multiprocessing.get_context(sys.argv[1]).Process(target=target)
                child.start()
                child.join()
        """
    run = python(source, method, env=WITHOUT_PACKAGE, **FLAG)
    assert len(run.streams) == 1
    assert [found[-1] for found in users_lines(run, "call")[-1:]] == [("work", 4)]


def test_a_thread_that_launches_through_the_exit_does_no_harm(python):
    source = """
        import threading, driver
        def work():
            while True:
                driver.launch(), driver.sync(), started.set()
        started = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        """
    run = python(source, **FLAG)
    assert users_lines(run)[0] == [("work", 5)]
    assert "origins" not in [note["topic"] for note in run.notes]


def test_a_thread_may_import_from_a_framework_that_another_is_importing(python, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/_dynamo.py").touch()
    (tmp_path / "torch/later.py").touch()
    (tmp_path / "torch/__init__.py").write_text("import __main__\n__main__.meanwhile()\nfrom . import later")
    source = """
        import faulthandler, importlib, threading, warptape
        faulthandler.dump_traceback_later(20, exit=True)
        other = threading.Thread(target=importlib.import_module, args=["torch._dynamo"])
        def meanwhile():
            other.start()
            other.join(1)
        import torch
        other.join()
        """
    python(source)


def test_an_interrupted_attach_is_undone(python):
    run = python(
        """
        import driver, sys, warptape
        class Torch:
            __name__ = "torch"
            @property
            def __file__(self):
                raise KeyboardInterrupt
        sys.modules["torch"] = Torch()
        try:
            warptape.record(torch=True).start()
        except KeyboardInterrupt:
            with warptape.record():
                driver.launch()
        """
    )
    assert chains(run) == [[]]


SURROUNDINGS = """
import sys
try:
    import warptape
except ImportError:
    warptape = None
print("found %r" % ((sys.path, warptape, getattr(sys, "customized", None), "torch" in sys.modules),))
"""


def old_pythons():
    paths = (next(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), None) for version in ("2.7", "3.9"))
    return [str(path) for path in paths if path]


@pytest.mark.parametrize("interpreter", [sys.executable, *old_pythons()])
@pytest.mark.parametrize("own", [None, "import sys; sys.customized = 1", "import missing_module"])
def test_the_job_finds_its_surroundings_unchanged(python, tmp_path, interpreter, own):
    (tmp_path / "site").mkdir()
    if own:
        (tmp_path / "site/sitecustomize.py").write_text(own)
    how = {"interpreter": interpreter, "env": {"PYTHONPATH": tmp_path / "site"}}
    bare, recorded = python(SURROUNDINGS, **how), python(SURROUNDINGS, mode="record", options=["--torch", "-q"], **how)
    assert recorded.printed("found") == bare.printed("found") != []
    assert [line for line in recorded.stderr.splitlines() if "nothing attached" not in line] == bare.stderr.splitlines()
    assert not recorded.streams


def test_a_python_that_was_not_reached_is_noted(record, package):
    source = f"import sys; sys.path.append({str(PROGRAMS)!r}); import driver; driver.launch(times=2)"
    run = record(sys.executable, "-I", "-c", source, options=["--torch"])
    assert [note["topic"] for note in run.notes] == ["origins"]
    assert "-I" in run.notes[0]["message"]
    assert chains(run) == [[], []]


def test_the_flags_are_refused_without_the_package(record, tmp_path):
    for path in (record.program, record.library):
        shutil.copy(path, tmp_path)
    run = record.spawn(tmp_path / "warptape", "record", "--python", "--", "true").finish()
    assert run.returncode == 1
    assert "need warptape's Python package" in run.stderr


def test_jitted_functions_of_jax_are_named(python):
    """A callback that XLA runs on the calling thread stands in for a kernel. tests/gpu has real ones."""
    interpreter = os.environ.get("WARPTAPE_TEST_JAX") or (importlib.util.find_spec("jax") and sys.executable)
    if not interpreter:
        pytest.skip("JAX is not installed; WARPTAPE_TEST_JAX can name a Python from 3.12 on that has it")
    source = """
        import jax, driver
        from warptape import origins
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        @jax.jit
        def advance(x):
            jax.debug.callback(driver.launch)
            return x + 1
        advance(1.0)
        origins.attach()
        advance(1.0)  # attached
        driver.launch()
        origins.detach()
        print("result", advance(2.0))
        """
    run = python(source, interpreter=interpreter, mode="record", env={"JAX_PLATFORMS": "cpu"}, timeout=100)
    assert [innermost(chain, "operator") for chain in chains(run)] == [None, "jit(advance)", None, None]
    assert users_lines(run)[1] == [("<module>", line_of(source, "attached"))]
    assert run.printed("result") == ["3.0"]
