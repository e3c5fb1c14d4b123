"""A binary, its images and its kernels. docs/inspect.md defines each field, as a key of `warptape inspect --json`."""

from __future__ import annotations

import builtins
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from .. import _reading
from ..errors import NotFoundError, UsageError
from ._facts import Attribute, Compatibility, KernelName, Note, Occupancy, Parameter, Symbol, build, build_all
from ._listing import Listing, cc_of, encoded

_NAMES_IN_ERRORS = 8


def _banks(data: dict[str, Any]) -> dict[int, int]:
    return {int(bank): size for bank, size in data.get("constant_banks", {}).items()}


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """A cubin, or PTX."""

    binary: Binary
    index: int
    name: str
    kind: str
    arch: str
    module: int
    member: str | None
    source: str | None
    offset: int
    bytes: int
    stored_bytes: int
    compression: str | None
    debug: bool | None
    # Of PTX.
    ptx_version: str | None
    entries: tuple[KernelName, ...]
    # Of a cubin.
    abi: int | None
    relocatable: bool | None
    virtual_arch: str | None
    toolkit: str | None
    global_bytes: int | None
    constant_bytes: int | None
    constant_banks: Mapping[int, int]
    notes: tuple[Note, ...]

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return tuple(kernel for kernel in self.binary.kernels if kernel.image is self)

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        return build_all(Symbol, self.binary._summary(details=True)["images"][self.index], "symbols")

    def read(self) -> builtins.bytes:
        """Its bytes, unpacked."""
        return _reading.inspection_image(self.binary._inspection, self.index)

    def __repr__(self) -> str:
        return f"<Image {self.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    """One kernel for one architecture. Of a saved listing, only its names, its architecture and its code are known."""

    binary: Binary
    index: int
    name: str
    symbol: str
    arch: str | None
    image: Image | None
    registers: int | None
    register_limit: int | None
    stack_bytes: int | None
    frame_bytes: int | None
    shared_bytes: int | None
    local_bytes: int | None
    constant_bytes: int | None
    constant_banks: Mapping[int, int]
    code_bytes: int | None
    barriers: int | None
    textures: int | None
    surfaces: int | None
    samplers: int | None
    max_threads: tuple[int, int, int] | None
    required_threads: tuple[int, int, int] | None
    cluster: tuple[int, int, int] | None
    parameter_bytes: int | None
    parameters: tuple[Parameter, ...]

    @property
    def cc(self) -> int | None:
        """90 for sm_90 and sm_90a."""
        return cc_of(self.arch) if self.arch else None

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return build_all(Attribute, self.binary._summary(details=True)["kernels"][self.index], "attributes")

    def occupancy(self, block: int | None = None, *, shared: int = 0, gpu: str | None = None) -> Occupancy:
        """For that many threads a block and bytes of dynamic shared memory.

        The defaults are the kernel's launch bound and its own architecture.
        """
        if (block is not None and block < 1) or shared < 0:
            raise UsageError(f"a block of {block} threads with {shared} bytes of shared memory cannot be launched")
        row = self.binary._summary(block=block or 0, shared=shared, gpu=gpu)["kernels"][self.index]
        if "occupancy" not in row:
            raise NotFoundError(
                f"the occupancy of {self.name} is unknown; it needs a binary, a block size and a known GPU"
            )
        return build(Occupancy, row["occupancy"])

    def sass(self) -> Listing:
        """Runs nvdisasm the first time. For many kernels, Binary.sass is faster."""
        return self.binary.sass([self])[0]

    def __repr__(self) -> str:
        return f"<Kernel {self.name} for {self.arch}>"


def _bare_names(kernel: Kernel) -> set[str]:
    """Of "void ns::f<int>(int*)": that, its symbol, "ns::f<int>", "ns::f", "f<int>" and "f"."""
    called = re.sub(r"\([^()]*\)$", "", kernel.name).removeprefix("void ")
    plain, bracket, arguments = called.partition("<")
    last = plain.rpartition("::")[2]
    return {kernel.name, kernel.symbol, called, plain, last + bracket + arguments, last}


def _describe(kernels: Iterable[Kernel]) -> str:
    names = [f"{kernel.name} for {kernel.arch}" for kernel in kernels]
    more = len(names) - _NAMES_IN_ERRORS
    return "; ".join(names[:_NAMES_IN_ERRORS]) + (f"; and {more} more" if more > 0 else "") or "none"


class Binary:
    """From warptape.inspect."""

    def __init__(self, inspection: _reading.Inspection) -> None:
        self._inspection = inspection
        self._summaries: dict[tuple[bool, int, int, str | None], dict[str, Any]] = {}
        self._listings: dict[int, Listing] = {}
        data = self._summary()
        self.path: str = data["path"]
        self.kind: str = data["kind"]
        self.toolkits: tuple[str, ...] = tuple(data.get("toolkits", ()))
        self.images = tuple(self._image(index, row) for index, row in enumerate(data.get("images", ())))
        images = {image.name: image for image in self.images}
        self.kernels = tuple(self._kernel(index, row, images) for index, row in enumerate(data["kernels"]))
        rows = data.get("arches", data["kernels"])
        self.arches: tuple[str, ...] = tuple(dict.fromkeys(row["arch"] for row in rows if "arch" in row))

    def _summary(
        self, details: bool = False, block: int = 0, shared: int = 0, gpu: str | None = None
    ) -> dict[str, Any]:
        key = details, block, shared, gpu
        if key not in self._summaries:
            text = _reading.inspection_summary(self._inspection, details, block, shared, encoded(gpu))
            self._summaries[key] = json.loads(text)
        return self._summaries[key]

    def _image(self, index: int, row: dict[str, Any]) -> Image:
        entries, notes = build_all(KernelName, row, "entries"), build_all(Note, row, "notes")
        return build(Image, row, binary=self, index=index, entries=entries, notes=notes, constant_banks=_banks(row))

    def _kernel(self, index: int, row: dict[str, Any], images: dict[str, Image]) -> Kernel:
        image, parameters = images.get(row.get("image", "")), build_all(Parameter, row, "parameters")
        return build(
            Kernel, row, binary=self, index=index, image=image, parameters=parameters, constant_banks=_banks(row)
        )

    def find(self, name: str | None = None, *, arch: str | int | None = None) -> tuple[Kernel, ...]:
        """The kernels that are called so, or else those whose name or symbol contains `name` or matches it as a glob.

        "sm_90" and 90 give sm_90a only if there is no plain sm_90.
        """
        found = self.kernels
        if name is not None:
            found = tuple(kernel for kernel in self.kernels if name in _bare_names(kernel)) or tuple(
                kernel
                for kernel in self.kernels
                if any(name in text or fnmatchcase(text, name) for text in (kernel.name, kernel.symbol))
            )
        if arch is not None:
            wanted = "sm_" + re.sub(r"^(sm|compute)_|\.", "", str(arch))
            found = tuple(kernel for kernel in found if kernel.arch == wanted) or tuple(
                kernel for kernel in found if kernel.arch in (wanted + "a", wanted + "f")
            )
        return found

    def kernel(self, name: str | None = None, *, arch: str | int | None = None) -> Kernel:
        """The only one that `find` gives."""
        found = self.find(name, arch=arch)
        if len(found) == 1:
            return found[0]
        wish = (f" named {name!r}" if name else "") + (f" for {arch}" if arch else "")
        if not found:
            raise NotFoundError(f"{self.path} has no kernel{wish}; it has {_describe(self.find(name) or self.kernels)}")
        raise UsageError(
            f"{self.path} has {len(found)} kernels{wish} ({_describe(found)}); give a fuller name, or `arch`"
        )

    def sass(self, kernels: Iterable[Kernel] | None = None) -> tuple[Listing, ...]:
        """The code of those kernels, or of all, with one run of nvdisasm for each cubin."""
        chosen = self.kernels if kernels is None else tuple(kernels)
        if any(kernel.binary is not self for kernel in chosen):
            raise UsageError(f"not all of those kernels are from {self.path}; ask each kernel's own binary")
        missing = sorted({kernel.index for kernel in chosen} - self._listings.keys())
        if missing:
            self._listings.update(zip(missing, Listing._load(self._inspection, missing), strict=True))
        return tuple(self._listings[kernel.index] for kernel in chosen)

    def runs_on(self, gpu: str) -> Compatibility:
        """Whether it runs on "sm_90" or "H100": natively, by JIT, in part or not at all."""
        verdict = self._summary(gpu=gpu).get("gpu")
        if verdict is None:
            raise UsageError(f"{self.path} is a listing, which runs nowhere; inspect the binary itself")
        return build(Compatibility, verdict, missing=build_all(KernelName, verdict, "missing"))

    def __repr__(self) -> str:
        return f"<Binary {self.path}, {len(self.kernels)} kernels>"


def inspect(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    arch: str | None = None,
    nvdisasm: str | os.PathLike[str] | None = None,
) -> Binary:
    """Reads what `warptape inspect` can. The options are its flags; the filters save time in a large library."""
    return Binary(_reading.inspect(os.fsencode(path), None, encoded(name), encoded(arch), encoded(nvdisasm)))
