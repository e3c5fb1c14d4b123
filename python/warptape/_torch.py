"""Checks that this PyTorch is laid out as the extension assumes, and tells it what to look for."""

import functools
import os
import re
import sys
import types
from collections.abc import Callable
from typing import Any

from . import _origins

# Any other release must bring a header that agrees with src/python/origins/libtorch.c.
_KNOWN_RELEASES = ((2, 4), (2, 14))
_DECLARATIONS = (
    r"RecordScope:uint8_t\{FUNCTION=0,BACKWARD_FUNCTION,(\w+,){5}USER_SCOPE,(\w+,){2}NUM_SCOPES,?\}",
    r"usingStartCallback=std::unique_ptr<ObserverContext>\(\*\)\(constRecordFunction&\);",
    r"usingEndCallback=void\(\*\)\(constRecordFunction&,ObserverContext\*\);",
    r"private:StartCallbackstart_;EndCallbackend_;doublesampling_prob_=1\.0;std::array<bool,[^;]*NUM_SCOPES\)>"
    r"scopes_[^;]*;boolneeds_inputs_[^;]*;boolneeds_outputs_[^;]*;boolneeds_ids_[^;]*;\};",
    r"constchar\*name\(\)const;",
)
# By class, the child that takes its place in a path, so that wrapping a model renames nothing.
_WRAPPERS = {
    "OptimizedModule": "_orig_mod",
    "DistributedDataParallel": "module",
    "DataParallel": "module",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
    "ActivationWrapper": "_checkpoint_wrapped_module",
}
_UNLIKELY_SEQUENCE_NUMBER = 0x5EC0_7A9E_0DD5


def follow(torch: Any, on: bool) -> None:
    works, notes = _prepare(torch)
    for note in notes if on else ():
        _origins.note(note)
    if not works:
        return
    if on:
        _origins.follow_torch(True)
    try:
        _write_memory(torch)
    finally:
        _origins.follow_torch(on)


def _write_memory(torch: Any) -> None:
    """What was allocated before the recording, and what `empty_cache` has released, is not reported by itself."""
    if not torch.cuda.is_initialized():
        return
    if (backend := torch.cuda.get_allocator_backend()) != "native":
        _origins.note(f"PyTorch's memory is not recorded: its allocator is {backend}; use backend:native to see it")
        return
    for device in range(torch.cuda.device_count()):
        _origins.set_memory(device, torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device))


@functools.cache
def _prepare(torch: Any) -> tuple[bool, list[str]]:
    """Whether operators can be followed, and a note for each thing that will be missing."""
    _origins.hide(os.path.dirname(torch.__file__))
    ending = f"with PyTorch {torch.__version__}"
    if reason := _mismatch(torch) or _origins.load_torch():
        return False, [f"kernels have only their Python lines {ending}, and there are no steps or memory: {reason}"]
    parts: dict[str, Callable[[Any], bool]] = {
        "backward kernels are not traced to their forward calls": _init_nodes,
        "kernels have no module paths": _init_modules,
        "optimizers of one class are not told apart in finding steps": _init_steps,
        "allocated and reserved memory are not recorded": lambda _: _origins.init_memory(),
    }
    missing = [what for what, init in parts.items() if not _succeeds(init, torch)]
    return True, [f"{what} {ending}; a later warptape may know that release" for what in missing]


def _succeeds(init: Callable[[Any], bool], torch: Any) -> bool:
    try:
        return init(torch)
    except Exception:
        return False


def _mismatch(torch: Any) -> str | None:
    # A wheel has its headers inside the package, and conda in the environment.
    for folder in (os.path.dirname(torch.__file__), sys.prefix):
        try:
            with open(os.path.join(folder, "include/ATen/record_function.h"), errors="replace") as header:
                text = re.sub(r"//.*|/\*[\s\S]*?\*/|\s", "", header.read())
        except OSError:
            continue
        agrees = all(re.search(declaration, text) for declaration in _DECLARATIONS)
        return None if agrees else "its RecordFunction has changed; a later warptape may know that release"
    release = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    if _KNOWN_RELEASES[0] <= release <= _KNOWN_RELEASES[1]:
        return None
    return "that release is not known, and it was installed without the headers that would show its layout"


def _init_nodes(torch: Any) -> bool:
    """Calls a node by hand, as backward() would start CUDA and the engine's threads, and so spoil a later fork."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        result = torch.ones(1, dtype=torch.float32, device="cpu", requires_grad=True).neg()
        result.grad_fn._set_sequence_nr(_UNLIKELY_SEQUENCE_NUMBER)
        with torch.no_grad():
            return _origins.init_nodes(result.grad_fn, result.detach(), _UNLIKELY_SEQUENCE_NUMBER)


def _init_modules(torch: Any) -> bool:
    code = torch.nn.Module._wrapped_call_impl.__code__
    if not code.co_argcount or code.co_varnames[0] in code.co_cellvars:
        return False
    _origins.init_modules(code, torch.nn.Module, types.CellType, _WRAPPERS)
    return True


def _init_steps(torch: Any) -> bool:
    code = torch.optim.Optimizer.profile_hook_step(lambda: None).__code__
    _origins.init_steps(code, code.co_varnames.index("self"))
    return True
