"""What a profile of the planted kernels must say, whether it was just made or is a stored one."""

import re
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "gpu/programs"
SLOW_KERNELS = PROGRAMS / "slow_kernels.cu"
FAULTS = {
    "strided": "uncoalesced_access",
    "columns": "bank_conflicts",
    "forked": "divergence",
    "crowded": "register_spills",
    "lopsided": "barrier_waits",
    "by_hand": "idle_tensor_cores",
    "lonely": "low_parallelism",
}


def bare(name):
    return re.search(r"(\w+)(?:[<(]|$)", name)[1]


def marked_line(source, rule):
    """The number of the line that ends in a comment with the rule's name."""
    lines = source.read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if re.search(f"(//|#) {rule}$", line))
    return number


def accusations(report):
    """Each kernel's findings, as (rule, file's name, line)."""
    found = {}
    for finding in report["findings"] + report["more_findings"]:
        if finding["kernel"] and finding["rule"] not in ("launch_bound", "slow_host"):
            file = Path(finding["file"]).name if "file" in finding else None
            found.setdefault(bare(finding["kernel"]), []).append((finding["rule"], file, finding.get("line")))
    return found


def kernels_of(report):
    return {bare(kernel["name"]): kernel for kernel in report["profile"]["kernels"]}


def check_planted(report, lines=True):
    assert accusations(report) == {
        name: [(rule, SLOW_KERNELS.name, marked_line(SLOW_KERNELS, rule)) if lines else (rule, None, None)]
        for name, rule in FAULTS.items()
    }
    assert {finding["rule"] for finding in report["findings"]} >= set(FAULTS.values())
    kernels = kernels_of(report)
    assert kernels["healthy"]["faults"] == []
    assert {name: kernels[name]["bound"] for name in ("healthy", "columns", "forked", "lopsided", "lonely")} == {
        "healthy": "dram",
        "columns": "shared_memory",
        "forked": "compute",
        "lopsided": "latency",
        "lonely": "parallelism",
    }
    assert all(bool(kernel["lines"]) == lines for kernel in kernels.values())
    assert lines or all("-lineinfo" in kernel["no_lines"] for kernel in kernels.values())
    assert report["profile"]["measured_ns"] == report["totals"]["kernel_time_ns"]
    assert kernels["strided"]["counters"]["load_sectors_per_request"] == 32
    # Its sizes are 4096, 4096 and 1024, and a few more instructions load constants.
    roofline = kernels["by_hand"]["roofline"]
    assert roofline["type"] == "fp16" and 1 <= roofline["operations"] / 2**35 < 1.01
    assert roofline["operations_per_s"] < roofline["roof_operations_per_s"]


def check_fixed(report):
    assert accusations(report) == {}
    kernels = kernels_of(report)
    assert (kernels["strided"]["faults"], kernels["columns"]["faults"]) == ([], [])


def check_torch(report):
    """The kernel with the most tensor work is cuBLAS's."""
    kernels = [kernel for kernel in report["profile"]["kernels"] if "roofline" in kernel]
    product = max(kernels, key=lambda kernel: kernel["counters"].get("tensor_bf16_operations", 0))
    assert (product["bound"], product["faults"], product["roofline"]["type"]) == ("tensor", [], "tensor_bf16")
    rule, source = "uncoalesced_access", PROGRAMS / "with_torch_slow.py"
    assert accusations(report) == {"gather_columns": [(rule, source.name, marked_line(source, rule))]}
    assert 0.5 < product["roofline"]["operations_per_s"] / product["roofline"]["roof_operations_per_s"] <= 1
