"""warptape.scope as a decorator."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._recording import scope

Function = Callable[..., Any]
Tag = str | int | None


def _around_call(function: Function, name: str, tag: Tag) -> Function:
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with scope(name, tag):
            return function(*args, **kwargs)

    return scoped


def _around_coroutine(function: Function, name: str, tag: Tag) -> Function:
    async def scoped(*args: Any, **kwargs: Any) -> Any:
        with scope(name, tag):
            return await function(*args, **kwargs)

    return scoped


# A generator's scope is entered each time that it resumes. So what its consumer launches between two items is not
# inside, and any thread or task may ask for the next one. No local keeps an item, which can be a large tensor.


def _around_generator(function: Function, name: str, tag: Tag) -> Function:
    def scoped(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, passing = generator.send, list[Any]([None])
        while True:
            try:
                with scope(name, tag):
                    passing.append(resume(passing.pop()))
            except StopIteration as end:
                return end.value
            try:
                resume = generator.send
                passing.append((yield passing.pop()))
            except GeneratorExit:
                with scope(name, tag):
                    generator.close()
                raise
            except BaseException as error:
                resume = generator.throw
                passing.append(error)

    return scoped


def _around_async_generator(function: Function, name: str, tag: Tag) -> Function:
    async def scoped(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resume, passing = _start_unlisted(generator), list[Any]([None])
        while True:
            try:
                with scope(name, tag):
                    passing.append(await resume(passing.pop()))
            except StopAsyncIteration:
                return
            try:
                resume = generator.asend
                passing.append((yield passing.pop()))
            except GeneratorExit:
                with scope(name, tag):
                    await generator.aclose()
                raise
            except BaseException as error:
                resume = generator.athrow
                passing.append(error)

    return scoped


def _start_unlisted(generator: AsyncGenerator[Any, Any]) -> Function:
    """Hides it from the event loop, which at shutdown would close it and its wrapper at once, and fail in one."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        first = generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    return lambda _: first


_WRAPPERS: tuple[tuple[Callable[[object], bool], Callable[[Function, str, Tag], Function]], ...] = (
    (inspect.iscoroutinefunction, _around_coroutine),
    (inspect.isasyncgenfunction, _around_async_generator),
    (inspect.isgeneratorfunction, _around_generator),
)


def decorate(function: Any, name: str | None, tag: Tag) -> Any:
    """`name` is None for a bare @scope, where `function` may be any mistake for a name."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, name, tag))
    if isinstance(function, type) or not callable(function):
        wanted = "'name' must be str or a function" if name is None else "'function' must be a function"
        found = "a class; decorate its methods" if isinstance(function, type) else type(function).__name__
        raise TypeError(f"scope() argument {wanted}, not {found}")
    named = function.func if isinstance(function, functools.partial) else function
    qualified = getattr(named, "__qualname__", type(named).__qualname__)
    kinds = (wrap for is_kind, wrap in _WRAPPERS if is_kind(function) or is_kind(type(function).__call__))
    wrapper = next(kinds, _around_call)(function, qualified if name is None else name, tag)
    # torch.compile caches by code object, and would take all decorated functions for one that keeps changing.
    wrapper.__code__ = wrapper.__code__.replace()
    # The attributes of a callable object, such as a model, are its state, of which a copy would go stale.
    return functools.update_wrapper(wrapper, function, updated=("__dict__",) if inspect.isroutine(function) else ())
