"""Prints the public names and parameters of the warptape that is on the path. Run it as a program."""

import importlib
import inspect
import pkgutil
import types


def parameters(name, function):
    """One line for each way in which a caller may rely on a parameter: its place, its keyword, and leaving it out."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for place, parameter in enumerate(signature.parameters.values()):
        if parameter.name in ("self", "cls") or parameter.name.startswith("_"):
            continue
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name}({'*' if parameter.kind == parameter.VAR_POSITIONAL else '**'})"
            continue
        label = "_" if parameter.kind == parameter.POSITIONAL_ONLY else parameter.name
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name}({label} @{place})"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name}({label})"
        if parameter.default is not parameter.empty:
            yield f"{name}({label}=)"


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("warptape")


def described(name, value, seen):
    yield name
    if not callable(value) or any(value is other for other in seen):
        return
    if not isinstance(value, type):
        yield from parameters(name, value)
        return
    bases = list(filter(is_ours, value.__mro__))
    if any("__init__" in vars(base) for base in bases):
        yield from parameters(name, value)
    for member in {member for base in bases for member in (*vars(base), *inspect.get_annotations(base))}:
        if not member.startswith("_") or member in ("__enter__", "__call__", "__getitem__", "__iter__", "__len__"):
            yield from described(f"{name}.{member}", getattr(value, member, None), [*seen, value])


def names(module):
    yield module.__name__
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    for name in getattr(module, "__all__", [name for name in own if not name.startswith("_")]):
        value = getattr(module, name)
        yield from described(f"{module.__name__}.{name}", None if isinstance(value, types.ModuleType) else value, [])
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not inner.name.startswith("_"):
            yield from names(importlib.import_module(f"{module.__name__}.{inner.name}"))


if __name__ == "__main__":
    print("\n".join(f"python {name}" for name in names(importlib.import_module("warptape"))))
