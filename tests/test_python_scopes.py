"""warptape.scope, on threads and as a decorator, and marks, counters and steps."""

import asyncio
import contextlib
import copy
import functools
import inspect
import pickle
import sys
from collections import Counter

import pytest
from checks import kernels, pick


def scopes_of(run):
    """The path of each kernel's scope, in the order of launch."""
    return ["/".join(scope) for _, scope in kernels(run)]


def test_scopes_nest_and_objects_are_reusable(python):
    run = python("""
        import contextlib, threading, driver, warptape
        shared, meeting = warptape.scope("shared"), threading.Barrier(4)

        def work(name):
            with warptape.scope(name), shared:
                meeting.wait()
                driver.launch("other")
            meeting.wait()

        before = warptape.scope("before")
        before.__enter__()
        with warptape.record():
            with before:
                driver.launch()
            with shared:
                before.__exit__(None, None, None)
                with shared:
                    driver.launch()
                driver.launch()
            with contextlib.suppress(KeyError), warptape.scope("failing"):
                raise KeyError
            with contextlib.ExitStack() as stack:
                stack.enter_context(warptape.scope("stacked"))
                for i in range(3000):  # These push the open one out of the cache.
                    with warptape.scope(f"n{i % 2}", tag=i):
                        pass
                driver.launch()
            driver.launch()
            threads = [threading.Thread(target=work, args=[f"t{i}"]) for i in range(4)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    """)
    found = scopes_of(run)
    assert found[:5] == ["before", "shared/shared", "shared", "stacked", ""]
    assert sorted(found[5:]) == [f"t{i}/shared" for i in range(4)]
    ranges = run.rows("range")
    assert all(row["duration_ns"] is not None for row in ranges)
    assert {row["tag"] for row in ranges if row["scope"][-1] == "n1"} == {str(i) for i in range(1, 3000, 2)}
    assert run.losses == {}


def test_a_generator_may_leave_its_scope_out_of_order(python):
    run = python("""
        import driver, warptape

        def items():
            with warptape.scope("items"):
                yield

        with warptape.record():
            generator = items()
            next(generator)
            with warptape.scope("consumer"):
                generator.close()
            driver.launch()
    """)
    assert scopes_of(run) == [""]
    assert all(row["duration_ns"] is not None for row in run.rows("range"))


def test_decorators_cover_the_call_and_not_the_consumer(python):
    run = python("""
        import asyncio, driver, warptape

        @warptape.scope
        def plain():
            driver.launch()

        class Model:
            @warptape.scope("method", tag="t")
            def forward(self):
                plain()

        @warptape.scope("items")
        def items():
            try:
                yield driver.launch()
                yield driver.launch()
            finally:
                driver.launch()

        @warptape.scope("stream")
        async def stream():
            for _ in range(2):
                await asyncio.sleep(0)
                yield driver.launch()

        @warptape.scope("main")
        async def main():
            async for _ in stream():
                driver.launch()

        with warptape.record():
            Model().forward()
            generator = items()
            next(generator)
            driver.launch()
            generator.close()
            asyncio.run(main())
    """)
    assert scopes_of(run) == ["method/plain", "items", "", "items", *["main/stream", "main"] * 2]
    assert pick([row for row in run.rows("range") if row["tag"]], "scope", "tag") == [(("method",), "t")]


def test_odd_text_marks_counters_and_steps(python):
    run = python(r"""
        import fractions, warptape

        class Tensor:
            def __float__(self):
                print("converted")
                raise ValueError("it has 2 elements")

        warptape.counter("idle", Tensor())
        with warptape.record():
            for name in ("größe 🚀", "a\0b", "\udc80", "x" * 5000):
                with warptape.scope(name, tag=name):
                    warptape.mark(name=name)
            warptape.counter("loss", fractions.Fraction(1, 4))
            warptape.step()
            warptape.step("epoch")
            try:
                warptape.counter("loss", Tensor())
            except ValueError as error:
                print("refused", error)
    """)
    texts = ["größe 🚀", r"a\x00b", r"\udc80", "x" * 4096]
    assert pick(run.rows("range"), "scope", "tag") == [((text,), text) for text in texts]
    marks = run.rows("mark")
    assert pick(marks[:4], "name") == texts
    assert Counter(pick(marks, "domain"))["warptape.step"] == 2
    assert marks[-1]["name"] == "epoch"
    assert pick(run.report()["counters"], "name", "last") == [("loss", 0.25)]
    assert len(run.printed("converted")) == 1
    assert run.printed("refused") == ["counter() argument 'value' must be one number: it has 2 elements"]


def test_a_tag_may_be_any_integer_and_a_value_may_require_a_gradient(python):
    run = python("""
        import warptape

        class Integer:
            def __index__(self):
                return value

        class Loss:
            def __float__(self):
                raise UserWarning("converting a tensor that requires a gradient")

            def detach(self):
                return 0.5

        with warptape.record():
            tag = Integer()
            for value in (7, 8):
                with warptape.scope("request", tag=tag):
                    warptape.counter("loss", Loss())
    """)
    assert pick(run.rows("range"), "tag") == ["7", "8"]
    assert pick(run.report()["counters"], "count", "last") == [(2, 0.5)]


def test_a_decorated_function_is_still_itself(warptape):
    def plain(a: int, *, b: str = "b") -> str:
        """Text."""
        return f"{a}{b}"

    async def coroutine(a):
        return a

    class Holder:
        @warptape.scope
        @classmethod
        def kind(cls):
            return cls

        async def __call__(self):
            return 7

    scoped = warptape.scope("x")(plain)
    assert (scoped(1, b="c"), scoped.__qualname__, scoped.__doc__) == ("1c", plain.__qualname__, "Text.")
    assert inspect.signature(scoped) == inspect.signature(plain)
    assert Holder().kind() is Holder
    for function in (functools.partial(coroutine, 7), Holder()):
        assert inspect.iscoroutinefunction(warptape.scope(function))
        assert asyncio.run(warptape.scope(function)()) == 7


def test_a_decorated_generator_keeps_the_protocol(warptape):
    @warptape.scope
    def echo():
        try:
            yield (yield 1)
        except KeyError:
            yield "caught"
        return "end"

    generator = echo()
    assert inspect.isgeneratorfunction(echo)
    assert [next(generator), generator.send(2), generator.throw(KeyError())] == [1, 2, "caught"]
    with pytest.raises(StopIteration, match="end"):
        next(generator)


def test_a_decorated_async_generator_keeps_the_protocol_and_is_closed_once(warptape):
    events, kept = [], []

    @warptape.scope
    async def echo():
        try:
            yield (yield 1)
        except KeyError:
            yield "caught"
        finally:
            await asyncio.sleep(0)
            events.append("closed")

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, details: events.append(details))
        kept.append(generator := echo())
        return [await anext(generator), await generator.asend(2), await generator.athrow(KeyError())]

    assert inspect.isasyncgenfunction(echo)
    assert asyncio.run(main()) == [1, 2, "caught"]
    assert events == ["closed"]


def test_a_scope_can_be_copied_with_the_model_that_holds_it(warptape):
    scope = warptape.scope("layer", tag=3)
    for twin in (copy.deepcopy(scope), pickle.loads(pickle.dumps(scope))):
        assert isinstance(twin, warptape.Scope)
        assert repr(twin) == "warptape.scope('layer', tag=3)"


def test_scopes_keep_no_memory_beyond_the_cache(warptape):
    def churn():
        for i in range(20_000):
            with warptape.scope(f"name {i}\0", i), contextlib.suppress(TypeError):
                warptape.scope("x", tag=1.5)
        return sys.getallocatedblocks()

    first = churn()
    assert churn() - first < 10_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("scope()", r"scope\(\) is missing the argument 'name'"),
        ("scope(3)", "argument 'name' must be str or a function, not int"),
        ("scope(b'x', 't')", "argument 'name' must be str, not bytes"),
        ("scope('x', tag=[])", "argument 'tag' must be str, int or None, not list"),
        ("scope('x', 't', 'u')", "no argument after 'tag'"),
        ("scope('x', name='y')", "multiple values for argument 'name'"),
        ("scope('x', color='red')", "unexpected keyword argument 'color'"),
        ("scope('x')(int)", "not a class; decorate its methods"),
        ("mark(None)", r"mark\(\) argument 'name' must be str"),
        ("step(7)", r"step\(\) argument 'name' must be str"),
        ("counter('x')", "missing the argument 'value'"),
        ("counter('x', '1')", "argument 'value' must be a number, not str"),
    ],
)
def test_wrong_arguments_are_named(warptape, call, message):
    with pytest.raises(TypeError, match=message):
        eval(call, dict(vars(warptape)))
