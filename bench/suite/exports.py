"""The speed, memory and size of `warptape export`, at two lengths. It needs no GPU."""

import shutil
import subprocess
from collections.abc import Callable

from .cells import Lines, number
from .context import MIB, Bench, Row
from .reading import measure

FORMATS = ("perfetto", "chrome", "csv", "sqlite", "folded", "gpufl")


def run(bench: Bench) -> None:
    tape, output = bench.scratch / "to-export", bench.scratch / "exported"
    program, maker = bench.build / "warptape", bench.build / "bench" / "make_tape"
    # Far shorter than for reading, since a kernel takes hundreds of bytes as text.
    for kernels in (bench.settings.read_kernels // 500, bench.settings.read_kernels // 50):
        with bench.step(f"export: {kernels:,} synthetic kernels"):
            subprocess.run([maker, tape, str(kernels)], check=True, stdout=subprocess.DEVNULL, timeout=120)
            for name in FORMATS:
                bench.check_deadline()
                _, cost = measure(bench, [program, "export", tape, "--format", name, "-o", output], 300)
                bench.add("export", {"format": name, "kernels": kernels, "bytes": output.stat().st_size, **cost})
                output.unlink()
        shutil.rmtree(tape, ignore_errors=True)


def table(results: Row) -> Lines:
    yield ["Format", "Kernels", "CPU, s", "Peak, MiB", "Bytes per kernel"]
    for row in sorted(results.get("export", []), key=lambda row: FORMATS.index(row["format"])):
        yield [
            *(row["format"], number(row["kernels"]), f"{row['read_cpu_s']:.2f}"),
            *(number(row["read_peak_bytes"], ".1f", MIB), f"{row['bytes'] / row['kernels']:.0f}"),
        ]


TABLES: dict[str, Callable[[Row], Lines]] = {"Exporting": table}
