"""Reads what cuobjdump prints into the form of `warptape inspect --json`. The tests use this too."""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Figures = dict[str, Any]
# By a cubin's place in the file, and a kernel's symbol or "" for the cubin itself.
Table = dict[tuple[int, str], Figures]

RESOURCES = {
    "REG": "registers",
    "STACK": "stack_bytes",
    "SHARED": "shared_bytes",
    "LOCAL": "local_bytes",
    "TEXTURE": "textures",
    "SURFACE": "surfaces",
    "SAMPLER": "samplers",
    "GLOBAL": "global_bytes",
}
DIMENSIONS = {"MAX_THREADS": "max_threads", "REQNTID": "required_threads", "CTA_PER_CLUSTER": "cluster"}
NUMBERS = {"CBANK_PARAM_SIZE": "parameter_bytes", "NUM_BARRIERS": "barriers"}


def find() -> str | None:
    """On the path, in the toolkit or in NVIDIA's wheel."""
    wheels = (str(path) for folder in sys.path for path in Path(folder).glob("nvidia/*/bin/cuobjdump"))
    return shutil.which("cuobjdump") or shutil.which("/usr/local/cuda/bin/cuobjdump") or next(wheels, None)


def read_resources(lines: Iterable[str]) -> Table:
    """Of --dump-resource-usage. It lists other functions too, but only a kernel has bank 0."""
    table: Table = {}
    cubin, symbol, arch = -1, "", {}
    for line in lines:
        if line.startswith("arch = "):
            arch = {"arch": line.split()[2]}
        elif line.startswith(" Common:"):
            cubin, symbol = cubin + 1, ""
        elif line.startswith(" Function "):
            symbol = line.split()[1][:-1]
        elif line.startswith("  GLOBAL:") or (line.startswith("  REG:") and "CONSTANT[0]" in line):
            figures = table[cubin, symbol] = {"constant_banks": {}, **arch}
            for key, value in (pair.split(":") for pair in line.split()):
                if not key.startswith("CONSTANT["):
                    figures[RESOURCES[key]] = None if value == "UNKNOWN" else int(value)
                elif int(value):
                    figures["constant_banks"][key[len("CONSTANT[") : -1]] = int(value)
    return table


def add_attribute(figures: Figures, name: str, value: str) -> None:
    numbers = [int(number, 16) for number in re.findall(r"0x\w+", value)]
    if name in DIMENSIONS:
        figures[DIMENSIONS[name]] = numbers
    elif name in NUMBERS:
        figures[NUMBERS[name]] = numbers[0]
    elif name.startswith("KPARAM_INFO"):
        figures["parameters"].append({"offset": numbers[2], "bytes": numbers[3]})
        figures["parameters"].sort(key=lambda parameter: parameter["offset"])


def add_sections(table: Table, lines: Iterable[str]) -> None:
    """Adds the figures that only --dump-elf gives."""
    for (_, symbol), figures in table.items():
        if symbol:
            figures |= dict.fromkeys([*DIMENSIONS.values(), "code_bytes"]) | dict.fromkeys(NUMBERS.values(), 0)
            figures["parameters"] = []
    cubin, section, attribute = -1, "", ""
    for line in lines:
        if line.startswith(("64-bit ELF", "64bit elf")):
            cubin, section = cubin + 1, ""
        elif line.startswith("."):
            section = line.strip()
        elif not section and " .text." in line and (key := (cubin, line.split(" .text.")[1].strip())) in table:
            table[key]["code_bytes"] = int(line.split()[2], 16)
        elif line.startswith("\tAttribute:"):
            attribute = line.split()[1].removeprefix("EIATTR_")
        elif line.startswith("\tValue:") and (key := (cubin, section.removeprefix(".nv.info."))) in table:
            add_attribute(table[key], attribute, line)
        elif line.startswith("bar = ") and (key := (cubin, section.removeprefix(".text."))) in table:
            table[key]["barriers"] = int(line.split()[2])


def differences(theirs: Table, inspected: Figures) -> list[str]:
    cubins = [image for image in inspected["images"] if image["kind"] == "cubin"]
    places = {image["name"]: place for place, image in enumerate(cubins)}
    ours = {(place, ""): image for place, image in enumerate(cubins)}
    ours |= {(places[kernel["image"]], kernel["symbol"]): kernel for kernel in inspected["kernels"]}
    return [f"only one tool has {key}" for key in sorted(ours.keys() ^ theirs.keys())] + [
        f"{name} of {key} is {ours[key].get(name)}, and cuobjdump's {value}"
        for key in sorted(ours.keys() & theirs.keys())
        for name, value in theirs[key].items()
        if ours[key].get(name) != value
    ]
