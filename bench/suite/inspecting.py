"""`warptape inspect` beside cuobjdump, on the toolkit's own libraries."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import cuobjdump
from .cells import Lines, number, verdict
from .context import MIB, Bench, Failure, Row
from .reading import measure

CORES = 2
MOST_MEMORY_SHARE = 0.1
# An architecture to filter by, with the least speed-up. sm_90 has the most code.
FILTERS = {None: 2, "sm_90": 5, "sm_80": 5}
SMALL_ARCHES = ["75", "80", "90", "90a", "100", "120"]
SMALL_KERNELS = Path(__file__).resolve().parents[2] / "tests/binaries/kernels.cu"


def in_toolkit(name: str) -> Path:
    path = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), name)
    if not path.exists():
        raise Failure(f"{path} is missing; set CUDA_HOME to a toolkit that has it")
    return path


def peer() -> str:
    if not (path := cuobjdump.find()):
        raise Failure("cuobjdump is missing; `pip install nvidia-cuda-cuobjdump`")
    return path


def compare(bench: Bench, path: Path, sections: bool) -> None:
    ours = json.loads(measure(bench, [bench.build / "warptape", "inspect", "--json", path], 120)[0])
    theirs = cuobjdump.read_resources(measure(bench, [peer(), "-res-usage", path], 300)[0].decode().splitlines())
    if sections:
        dump = [peer(), "-elf", str(path)]
        with subprocess.Popen(dump, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="latin-1") as process:
            cuobjdump.add_sections(theirs, process.stdout or [])
    differences = cuobjdump.differences(theirs, ours)
    counts = {"kernels": len(ours["kernels"]), "figures": sum(map(len, theirs.values())), "different": len(differences)}
    bench.add("inspect_exact", {"file": path.name, "sections": sections, **counts, "examples": differences[:20]})


def run_exact(bench: Bench) -> None:
    with bench.step("inspect-exact: small kernels"):
        fatbin = bench.scratch / "kernels.fatbin"
        targets = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in SMALL_ARCHES]
        measure(bench, [in_toolkit("bin/nvcc"), "-fatbin", "-DEVERYTHING", *targets, SMALL_KERNELS, "-o", fatbin], 300)
        compare(bench, fatbin, sections=True)
    for library, sections in [("libcurand.so", True), ("libcublasLt.so", bench.settings.inspect_sections > 1)]:
        with bench.step(f"inspect-exact: {library}"):
            bench.check_deadline()
            compare(bench, in_toolkit(f"lib64/{library}"), sections)


@contextmanager
def on_few_cores() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:CORES])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_speed(bench: Bench) -> None:
    library = in_toolkit("lib64/libcublasLt.so")
    for arch in FILTERS:
        flags = ["--gpu-architecture", arch] if arch else []
        commands: dict[str, list[str | Path]] = {
            "ours": [bench.build / "warptape", "inspect", "--json", *(["--arch", arch] if arch else []), library],
            "peer": [peer(), "-res-usage", *flags, library],
        }
        with bench.step(f"inspect-speed: {arch or 'every architecture'}"), on_few_cores():
            # The first turn fills the page cache.
            for turn in range(bench.settings.inspect_rounds + 1):
                bench.check_deadline()
                runs = {side: measure(bench, command, 300) for side, command in commands.items()}
                kernels = runs["peer"][0].count(b"CONSTANT[0]")
                if runs["ours"][0].count(b'"registers": ') != kernels:
                    raise Failure(f"warptape did not list cuobjdump's {kernels} kernels")
                if turn:
                    costs = {side: cost for side, (_, cost) in runs.items()}
                    bench.add("inspect_speed", {"arch": arch, "kernels": kernels, **costs})


def exact(results: Row) -> Lines:
    yield ["File", "Against", "Kernels", "Figures", "Different", "Equal"]
    for row in results.get("inspect_exact", []):
        against = "-res-usage and -elf" if row["sections"] else "-res-usage"
        counts = (number(row[key]) for key in ("kernels", "figures", "different"))
        yield [row["file"], against, *counts, verdict(row["kernels"] and not row["different"])]


def medians(rows: list[Row], key: str) -> list[float]:
    return [statistics.median(row[side][key] for row in rows) for side in ("ours", "peer")]


def speed(results: Row) -> Lines:
    yield [
        "Filter",
        "Kernels",
        "Wall, s",
        "CPU, s",
        "Speed-up",
        "Target",
        "Over unfiltered",
        "Peak, MiB",
        "A tenth, unfiltered",
    ]
    unfiltered = [row["peer"]["read_wall_s"] for row in results.get("inspect_speed", []) if not row["arch"]]
    for arch, least in FILTERS.items():
        if rows := [row for row in results.get("inspect_speed", []) if row["arch"] == arch]:
            wall, cpu, peak = (medians(rows, f"read_{key}") for key in ("wall_s", "cpu_s", "peak_bytes"))
            yield [
                *(arch or "none", number(rows[0]["kernels"])),
                *(f"{ours:.2f} and {theirs:.2f}" for ours, theirs in (wall, cpu)),
                *(f"{wall[1] / wall[0]:.1f}x", f"{least}x {verdict(wall[1] >= least * wall[0])}"),
                f"{statistics.median(unfiltered) / wall[0]:.1f}x" if arch and unfiltered else "-",
                " and ".join(number(value, unit=MIB) for value in peak),
                "-" if arch else verdict(peak[0] <= MOST_MEMORY_SHARE * peak[1]),
            ]


TABLES = {"`inspect` against cuobjdump": exact, "cuBLASLt's resources: warptape and cuobjdump, as medians": speed}
