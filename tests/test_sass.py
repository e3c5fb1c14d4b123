"""`warptape inspect` on machine code, and its Python classes. The listings in sass/ are of sass/kernels.cu."""

import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from profiled import find_nvdisasm

FOLDER = Path(__file__).parent / "sass"
SAVED, SAVED_PLAIN = FOLDER / "nvdisasm.txt", FOLDER / "cuobjdump.txt"


@pytest.fixture
def inspect(record):
    def run(*arguments, status=0, env=None):
        done = record.warptape("inspect", *arguments, env=env)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.fixture(scope="module")
def nvdisasm():
    return find_nvdisasm()


@pytest.fixture(scope="module")
def cubin(package, tmp_path_factory):
    """Only in the build that has the package, which is the one without a sanitizer."""
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or pytest.skip("needs nvcc")
    path = tmp_path_factory.mktemp("sass") / "kernels.cubin"
    command = [nvcc, "-cubin", "-lineinfo", "-arch=sm_90", "-Xptxas=-v", FOLDER / "kernels.cu", "-o", path]
    path.with_suffix(".log").write_text(subprocess.run(command, check=True, capture_output=True, text=True).stderr)
    return path


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_both_tools_listings_give_the_same_code(inspect):
    def essence(path):
        kernels = json.loads(inspect(path, "--json"))["kernels"]
        keys = "offset", "opcode", "modifiers", "encoding", "control", "live"
        return {
            (kernel["name"], kernel["arch"]): (
                [[instruction[key] for key in keys] for instruction in kernel["instructions"]],
                [kernel[key] for key in ("mix", "liveness", "loops")],
            )
            for kernel in kernels
        }

    assert essence(SAVED) == essence(SAVED_PLAIN)
    assert set(essence(SAVED)) == {("loops", "sm_90"), ("choose(int*, double*)", "sm_90")}


def test_the_page_shows_loops_lines_barriers_and_the_mix(inspect):
    page = inspect(SAVED, "--name", "loops", "--control", "--live", "--mix")
    assert "sm_90, 37 instructions, 7 blocks, 2 loops" in page
    assert re.search(r"Loads +global: 1 of 128 bits, 1 read-only", page)
    assert "10 instructions at 0100, inside 0090, kernels.cu:12" in page
    assert re.search(r"0100 .* W .* 9 1  4  0  \| \| LDG.E.128.CONSTANT R4, \S+ +kernels.cu:12\n", page)
    assert "sm_20_atomic_functions.hpp:84 in kernels.cu:16" in page
    assert "choose" not in page


def test_graphs_nest_their_loops_and_mark_their_edges(inspect):
    dot = inspect(SAVED, "--name", "loops", "--cfg", "dot")
    assert re.search(r'label="loop at 0090[^}]*label="loop at 0100[^}]*k0_b3 \[[^}]*}\n}\n}\n', dot)
    assert re.findall(r"b(\d) -> k0_b(\d) \[style=(\w+)", dot) == [
        ("3", "3", "bold"),
        ("4", "2", "bold"),
        ("5", "6", "dashed"),
    ]
    mermaid = inspect(SAVED_PLAIN, "--cfg", "mermaid")
    assert mermaid.count("flowchart TD") == 1
    assert mermaid.count("subgraph") == mermaid.count("\nend") == 4
    assert mermaid.count("-. guessed .->") == 2


def test_a_listing_may_come_from_windows_a_terminal_or_a_pipe(inspect, build, tmp_path):
    text = "\ufeff" + SAVED.read_text().replace("\n", "\r\n").replace("LDG", "\x1b[1;31mLDG\x1b[0m").replace(
        ", ", ",\xa0"
    )
    piped = subprocess.run(
        [build / "warptape", "inspect", "/dev/stdin", "--json"], input=text.encode(), capture_output=True
    )
    assert piped.stdout.decode() == inspect(SAVED, "--json")
    (tmp_path / "wide.txt").write_text(text[1:], encoding="utf-16")
    assert "save it as UTF-8" in inspect("wide.txt", status=1)


def test_mistakes_are_explained(inspect):
    assert "no function of the 2" in inspect(SAVED, "--arch", "sm_80", status=1)
    assert "--cfg prints only a graph" in inspect(SAVED, "--cfg", "dot", "--json", status=2)
    assert "in another run" in inspect(SAVED, "--gpu", "H100", status=2)


def test_nvdisasm_is_found_and_given_only_the_kernel_asked_for(inspect, cubin, tmp_path):
    nowhere = {"PATH": "/none", "HOME": "/none", "CUDA_HOME": "", "CUDA_PATH": "", "VIRTUAL_ENV": "", "PYTHONPATH": ""}
    places = {"PATH": "", "CUDA_HOME": "bin", "PYTHONPATH": "nvidia/cu13/bin"}
    places["VIRTUAL_ENV"] = "lib/python3.12/site-packages/triton/backends/nvidia/bin"
    if any(Path(toolkit, "bin/nvdisasm").exists() for toolkit in ("/usr/local/cuda", "/opt/cuda")):
        del places["PYTHONPATH"], places["VIRTUAL_ENV"]
    else:
        assert "pip install nvidia-cuda-nvdisasm" in inspect(cubin, "--sass", env=nowhere, status=1)
    for variable, below in places.items():
        root = tmp_path / f"{variable} [1]"
        script(root / below / "nvdisasm", f"echo \"$@\" >'{root}/said'; /bin/cat {SAVED}")
        assert "2 loops" in inspect(cubin, "--name", "loops", "--mix", env=nowhere | {variable: str(root)})
        assert re.search(r"-fun \d+$", (root / "said").read_text())


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("echo 'Unknown SM' >&2; exit 1", "sm_90.cubin (Unknown SM)"),
        (f"head -n 40 {SAVED}; kill -KILL $$", "(Killed)"),
        (f"cat {SAVED}", "printed no code for"),
    ],
)
def test_a_failing_nvdisasm_is_quoted(inspect, cubin, tmp_path, behaviour, message):
    assert message in inspect(cubin, "--mix", "--nvdisasm", script(tmp_path / "tool", behaviour), status=1)


def test_a_cubins_code_agrees_with_nvidias_own_analyses(warptape, cubin, nvdisasm, build, tmp_path):
    binary = warptape.inspect(cubin, nvdisasm=nvdisasm)
    listings = dict(zip(binary.kernels, binary.sass(), strict=True))
    report = cubin.with_suffix(".log").read_text()
    for kernel, listing in listings.items():
        assert kernel.sass() is listing
        assert listing.liveness["R"].span <= kernel.registers
        spilled = re.search(rf"for {kernel.symbol}\n.* (\d+) bytes spill stores, (\d+) bytes spill loads", report)
        sizes = [sum(i.access.bits // 8 for i in listing if i.spill and i.opcode == name) for name in ("STL", "LDL")]
        assert sizes == [int(size) for size in spilled.groups()]
    assert binary.kernel("spill").sass().mix.spill_stores > 0
    indexed = binary.kernel("indexed").sass().mix
    assert (indexed.spill_stores, indexed.opcodes["STL"] > 0) == (0, True)

    comparison = [sys.executable, FOLDER.parent.parent / "bench/sass_agreement.py", cubin.parent, "--kernels=4"]
    comparison += [f"--warptape={build}/warptape", f"--nvdisasm={nvdisasm}", f"--keep={tmp_path}"]
    table = subprocess.run(comparison, check=True, capture_output=True, text=True).stdout
    assert re.search(r"\| All \| 4 \| \d+ \| 0 (\| 100.00% ){3}\| 3 of 3 \| 4 \|", table), table


def test_python_has_a_binarys_resources(warptape, cubin, inspect):
    binary = warptape.inspect(cubin)
    (row,) = json.loads(inspect(cubin, "--json", "--name", "spill", "--block", "256"))["kernels"]
    kernel = binary.kernel("spill", arch=90)
    assert (kernel.registers, kernel.stack_bytes, kernel.max_threads) == (32, row["stack_bytes"], (1024, 1, 1))
    assert kernel.occupancy(256).blocks_per_sm == row["occupancy"]["blocks_per_sm"] == 8
    assert [parameter.bytes for parameter in binary.kernel("loops").parameters] == [8, 8, 4, 4]
    assert "MAX_THREADS" in {attribute.name for attribute in kernel.attributes}
    assert kernel.symbol in {symbol.name for symbol in kernel.image.symbols}
    assert kernel.image.read() == cubin.read_bytes()
    assert binary.runs_on("H100")
    assert len(binary.runs_on("sm_80").missing) == 4
    with pytest.raises(warptape.errors.NotFoundError, match=r"no kernel named 'spill' for sm_80; it has spill"):
        binary.kernel("spill", arch="sm_80")
    with pytest.raises(warptape.errors.UsageError, match="has 4 kernels"):
        binary.kernel()


def test_python_has_a_listings_blocks_and_loops(warptape):
    listing = warptape.inspect(SAVED).kernel("loops").sass()
    outer, inner = listing.loops
    assert (inner.parent, len(outer), len(inner), listing.cc) == (outer, 18, 10, 90)
    assert inner.header.loop is inner
    assert inner.header.successors == (inner.header, outer.blocks[-1])
    assert inner.header.predecessors == (outer.header, inner.header)
    load = inner[0]
    assert (load.mnemonic, load.access.bits, str(load.source)) == ("LDG.E.128.CONSTANT", 128, "/src/kernels.cu:12")
    assert load.writes == set(load.operands[0].registers) == {"R4", "R5", "R6", "R7"}
    assert load.reads == set(load.operands[1].registers) == {"UR6", "UR7", "R2", "R3"}
    assert listing.mix.accesses[load.access] == 1
    assert inner.rows()[0][f"barrier_{load.control.write_barrier}"] == "write"
    assert "LDG.E.128.CONSTANT" in inner._repr_html_()
    assert "k0_b3 ==> k0_b3" in listing.mermaid()
    assert listing.dot().startswith("digraph")


def test_python_parses_plain_text(warptape):
    parse = warptape.binary.Listing.parse
    listing = parse("@!P0 FADD.FTZ R0, -|R1|.reuse, -INF\nFSEL R0, RZ, +QNAN, PT", arch="sm_86")
    add, select = listing
    assert (listing.arch, add.predicate.register, add.predicate.inverted, add.control) == ("sm_86", "P0", True, None)
    assert [(operand.register, operand.value) for operand in add.operands[1:]] == [("R1", None), (None, -math.inf)]
    assert math.isnan(select.operands[2].value)
    assert parse(SAVED_PLAIN.read_text(), name="choose").blocks[1].guessed
    with pytest.raises(warptape.errors.UsageError, match="has 2 functions"):
        parse(SAVED.read_text())
    with pytest.raises(warptape.errors.NotFoundError, match="has no SASS"):
        parse("")
