"""Compares `warptape inspect`'s liveness and control flow with nvdisasm's own, on a sample of cubins.

    warptape inspect libcublasLt.so --extract cubins
    python bench/sass_agreement.py --warptape build/warptape cubins

nvdisasm's output is kept in --keep, so that a second run needs only the parser.
"""

import argparse
import json
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CLASSES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
Marks = dict[str, str]  # by register: ^ written, v read, x both, : live
Edge = tuple[int, int]  # from the last instruction of a block to the first of another


def columns_of(header: list[str]) -> dict[int, str]:
    """Registers by column. The header has the classes' names, and under them the numbers, written downwards."""
    columns = {}
    for cell in re.finditer(r"[^|]+", header[0]):
        for column in range(*cell.span()):
            digits = "".join(row[column] for row in header[1:]).strip()
            if digits.isdigit():
                columns[column] = CLASSES[cell[0].strip()] + str(int(digits))
    return columns


def life_ranges(text: str) -> dict[str, dict[int, Marks]]:
    """Reads what `nvdisasm -lrm narrow` prints, by symbol and offset."""
    kernels: dict[str, dict[int, Marks]] = {}
    for section in text.split(".section\t.text.")[1:]:
        rows = kernels[section.split(",", 1)[0]] = {}
        lines = [line.partition("// |") for line in section.splitlines()]
        columns = columns_of([table for code, _, table in lines[:12] if table and not code.strip()])
        offset = None
        for code, _, table in lines:
            start = re.match(r"\s*/\*([0-9a-f]+)\*/", code)
            if start:
                offset = int(start[1], 16)
            # With -hex, the marks stand beside the second word.
            if offset is not None and table and (start or "/* 0x" in code):
                rows[offset] = {columns[mark.start()]: mark[0] for mark in re.finditer(r"[\^vx:]", table)}
    return kernels


def edges_of_graph(dot: str) -> dict[str, set[Edge]]:
    """Reads what `nvdisasm -bbcfg -poff` prints, by function."""
    graphs = {}
    for cluster in dot.split('subgraph "cluster_')[1:]:
        offsets = {
            name: [int(offset, 16) for offset in re.findall(r"(?:\\l|>)([0-9a-f]{4,}):\\ ", label)]
            for name, label in re.findall(r'^"(.*)"\n\[label="(.*)"\]', cluster, re.MULTILINE)
        }
        arrows = re.findall(r'^"(.*)":\w+:\w+ -> "(.*)":entry', cluster, re.MULTILINE)
        graphs[cluster.split('"', 1)[0]] = {(offsets[start][-1], offsets[end][0]) for start, end in arrows}
    return graphs


def edges_of_kernel(kernel: dict[str, Any]) -> set[Edge]:
    """Without the functions that it calls, which nvdisasm draws apart."""
    blocks, code = kernel["blocks"], kernel["instructions"]
    return {
        (code[block["first"] + block["count"] - 1]["offset"], blocks[successor]["offset"])
        for block in blocks
        for successor in block["successors"]
        if block["function"] == 0
    }


def jumps(edges: set[Edge]) -> set[Edge]:
    """Straight code may be cut into blocks at other places, and be the same graph."""
    branches = {start for start, end in edges if end != start + 16}
    return {edge for edge in edges if edge[0] in branches}


def expand(ranges: str) -> set[str]:
    found = re.findall(r"([A-Z]+)(\d+)(?:-[A-Z]+(\d+))?", ranges)
    return {f"{prefix}{i}" for prefix, first, last in found for i in range(int(first), int(last or first) + 1)}


def compare_roles(kernel: dict[str, Any], theirs: dict[int, Marks], misses: dict[str, list[str]]) -> Iterator[str]:
    for instruction in kernel["instructions"]:
        marks = theirs.get(instruction["offset"])
        if marks is None or instruction["opcode"] == "CALL":
            continue
        reads, writes = ({name for name, mark in marks.items() if mark in wanted} for wanted in ("vx", "^x"))
        yield "compared"
        if (reads, writes) == (expand(instruction["reads"]), expand(instruction["writes"])):
            yield "same_roles"
        else:
            ours = f"{instruction['text']}: we read {instruction['reads']} and write {instruction['writes']}"
            theirs_text = f"nvdisasm {' '.join(sorted(reads))} and {' '.join(sorted(writes))}"
            misses[".".join([instruction["opcode"], *instruction["modifiers"]])].append(f"{ours}; {theirs_text}")


def compare_liveness(kernel: dict[str, Any], theirs: dict[int, Marks]) -> Iterator[str]:
    """At a call, nvdisasm assumes a convention in place of reading the callee, so such kernels are left out."""
    code = [instruction for instruction in kernel["instructions"] if instruction["offset"] in theirs]
    if any(instruction["opcode"] == "CALL" for instruction in code):
        return
    yield "kernels_without_calls"
    for instruction in code:
        yield "live_compared"
        difference = expand(instruction["live"]) ^ set(theirs[instruction["offset"]])
        if not difference:
            yield "same_live"
        if not any(name[0] == "R" for name in difference):
            yield "same_general"
    if kernel["liveness"]["R"]["peak"] == max(sum(name[0] == "R" for name in marks) for marks in theirs.values()):
        yield "same_peak"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def disassemble(cubin: Path, arguments: argparse.Namespace) -> tuple[Path, Path] | None:
    """Saves the life ranges and the graph of a few of its kernels."""
    table, graph = (arguments.keep / f"{cubin.name}.{ending}" for ending in ("txt", "dot"))
    if not graph.exists():
        symbols = re.findall(r"(\d+): \w+ +(\d+) FUNC .*other>: 10", output_of("readelf", "-sW", cubin))
        small = [index for index, size in symbols if int(size) < arguments.largest]
        if not small:
            return None
        chosen = ",".join(random.Random(cubin.name).sample(small, min(arguments.kernels, len(small))))
        try:
            table.write_text(output_of(arguments.nvdisasm, "-c", "-hex", "-lrm", "narrow", "-fun", chosen, cubin))
            graph.write_text(output_of(arguments.nvdisasm, "-bbcfg", "-poff", "-fun", chosen, cubin))
        except subprocess.CalledProcessError:
            print(f"left out: nvdisasm cannot analyse {cubin.name}")
            return None
    return table, graph


def compare(table: Path, graph: Path, warptape: str, misses: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    ranges, graphs = life_ranges(table.read_text()), edges_of_graph(graph.read_text())
    for kernel in json.loads(output_of(warptape, "inspect", table, "--sass", "--json"))["kernels"]:
        arch, symbol = kernel["arch"], kernel["symbol"]
        events = ["kernels", *["unparsed"] * kernel["mix"]["unparsed"], *["instructions"] * len(kernel["instructions"])]
        events += [*compare_roles(kernel, ranges[symbol], misses), *compare_liveness(kernel, ranges[symbol])]
        difference = jumps(edges_of_kernel(kernel)) ^ jumps(graphs[symbol])
        if difference:
            misses["graph"].append(f"{table.name} {symbol}: {[f'{a:x}>{b:x}' for a, b in sorted(difference)]}")
        else:
            events.append("same_graph")
        yield from ((arch, event) for event in events)


def print_row(name: str, count: Counter[str]) -> None:
    shares = [
        f"{count[a] / count[b]:.2%}" if count[b] else "-"
        for a, b in [("same_roles", "compared"), ("same_general", "live_compared"), ("same_live", "live_compared")]
    ]
    print(
        f"| {name} | {count['kernels']} | {count['instructions']:,} | {count['unparsed']} | {' | '.join(shares)} "
        f"| {count['same_peak']} of {count['kernels_without_calls']} | {count['same_graph']} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="of cubins, named as warptape or cuobjdump extracts them")
    parser.add_argument("--warptape", default="warptape")
    parser.add_argument("--nvdisasm", default="nvdisasm")
    parser.add_argument("--keep", type=Path, default=Path("build/sass-agreement"))
    parser.add_argument("--cubins", type=int, default=12, help="for each library and architecture")
    parser.add_argument("--kernels", type=int, default=3, help="from each cubin")
    parser.add_argument("--largest", type=int, default=100_000, help="bytes of a kernel's code")
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    cubins = sorted(arguments.folder.rglob("*.cubin"))
    random.Random(1).shuffle(cubins)
    taken: Counter[tuple[str, str]] = Counter()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    misses: dict[str, list[str]] = defaultdict(list)
    for cubin in cubins:
        group = cubin.name.split(".")[0], cubin.name.split(".")[-2]
        if taken[group] < arguments.cubins and (saved := disassemble(cubin, arguments)):
            taken[group] += 1
            for arch, event in compare(*saved, arguments.warptape, misses):
                counts[arch][event] += 1
    for _, examples in sorted(misses.items(), key=lambda item: -len(item[1])):
        print(f"{len(examples)} like {examples[0]}")
    print("\n| | Kernels | Instructions | Unparsed | Reads, writes | Live R | Live, all | Peak of R | Graph |")
    print("|---" * 9 + "|")
    for arch in sorted(counts, key=lambda name: (int(re.sub(r"\D", "", name)), name)):
        print_row(arch, counts[arch])
    print_row("All", sum(counts.values(), Counter()))


if __name__ == "__main__":
    main()
