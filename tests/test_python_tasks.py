"""warptape.scope under asyncio, on each interpreter."""

from pathlib import Path

import pytest
from checks import kernels, pick

TASKS = Path(__file__).resolve().parent / "programs/tasks.py"


def check_tasks(run):
    expected = run.printed("expect")
    assert len(expected) == 52
    assert ["/".join(scope) for _, scope in kernels(run)] == expected
    assert all(row["duration_ns"] is not None for row in run.rows("range"))
    assert (run.notes, run.losses) == ([], {})


def test_each_kernel_belongs_to_the_task_that_launched_it(python, each_python):
    # The debug allocator overwrites what is freed, so that reading it would show.
    check_tasks(python(TASKS, "asyncio", interpreter=each_python, env={"PYTHONMALLOC": "debug"}))


def test_under_uvloop(python, pytestconfig):
    if pytestconfig.getoption("--gpu"):
        pytest.importorskip("uvloop")
    check_tasks(python(TASKS, "uvloop"))


def test_a_task_may_outlive_a_recording(python):
    run = python("""
        import asyncio, driver, warptape

        async def main():
            with warptape.record("first"):
                stale = warptape.scope("stale")
                stale.__enter__()
            with warptape.record():
                driver.launch()
                with warptape.scope("fresh"):
                    driver.launch()
                stale.__exit__(None, None, None)
                driver.launch()

        asyncio.run(main())
    """)
    assert [scope for _, scope in kernels(run)] == [(), ("fresh",), ()]


def test_a_scope_shares_an_async_with(python):
    run = python("""
        import asyncio, contextlib, driver, warptape

        async def serve(name, lock):
            with contextlib.suppress(KeyError):
                async with warptape.scope(name), lock:
                    await asyncio.sleep(0)
                    driver.launch()
                    raise KeyError
            driver.launch()

        async def main():
            lock = asyncio.Lock()
            await asyncio.gather(serve("a", lock), serve("b", lock))

        with warptape.record():
            asyncio.run(main())
    """)
    assert [scope for _, scope in kernels(run)] == [("a",), (), ("b",), ()]


def test_tasks_that_start_each_other_keep_no_ancestors(python):
    run = python("""
        import asyncio, sys, warptape

        async def link(left, done):
            with warptape.scope("link"):
                if left:
                    asyncio.create_task(link(left - 1, done))
                else:
                    done.set_result(sys.getallocatedblocks())

        async def main():
            done, before = asyncio.Future(), sys.getallocatedblocks()
            await link(5000, done)
            print("grown", await done - before)

        with warptape.record():
            asyncio.run(main())
    """)
    assert int(run.printed("grown")[0]) < 2500


def test_exit_while_a_daemon_thread_launches_in_a_task(python):
    run = python(
        """
        import asyncio, threading, driver, warptape
        launched = threading.Event()

        async def forever():
            with warptape.scope("daemon"):
                while True:
                    driver.launch(times=10)
                    launched.set()

        warptape.record().start()
        threading.Thread(target=asyncio.run, args=[forever()], daemon=True).start()
        launched.wait()
        """,
        env={"PYTHONMALLOC": "debug"},
    )
    assert kernels(run)[0] == ("empty", ("daemon",))


def test_an_interpreter_that_fails_the_trial_keeps_nesting_and_says_what_is_missing(python):
    run = python("""
        import asyncio, contextvars, driver, warptape
        context = contextvars.Context()
        assert not context.run(warptape._recording.follow_tasks, context, contextvars.Context(), ())

        async def request(name):
            with warptape.scope(name):
                await asyncio.sleep(0)
                with warptape.scope("inner"):
                    await asyncio.sleep(0)
                    driver.launch()

        async def main():
            await asyncio.gather(request("a"), request("b"))

        with warptape.record():
            asyncio.run(main())
    """)
    assert sorted(pick(run.rows("range"), "scope")) == [("a",), ("a", "inner"), ("b",), ("b", "inner")]
    assert kernels(run) == [("empty", ())] * 2
    assert pick(run.notes, "topic") == ["asyncio"]


def test_a_thread_borrows_from_a_task_that_has_launched_nothing_in_its_scope(python):
    """As PyTorch's backward pass does."""
    run = python("""
        import asyncio, ctypes, sys, threading, types, driver, warptape

        sys.modules["warptape._torch"] = types.ModuleType("as if origins had followed PyTorch")

        def work(lender):
            ctypes.CDLL("libwarptape.so").wt_scope_borrow(lender)
            driver.launch()

        def backward():
            thread = threading.Thread(target=work, args=[threading.get_native_id()])
            thread.start()
            thread.join()

        async def main():
            with warptape.scope("forward"):
                driver.launch()
            backward()
            with warptape.scope("backward"):
                backward()

        with warptape.record():
            asyncio.run(main())
    """)
    assert [scope for _, scope in kernels(run)] == [("forward",), (), ("backward",)]
