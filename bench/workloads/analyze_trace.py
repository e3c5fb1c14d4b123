"""Analyzes a folder of traces with another tool: analyze_trace.py hta|gpufl FOLDER

The last line of its output is JSON: what the tool read, and how long that took once Python had loaded the tool.
"""

import importlib
import importlib.metadata
import json
import os
import sys
import time
from typing import Any


def hta(module: Any, folder: str) -> int:
    analysis = module.TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    analysis.get_temporal_breakdown(visualize=False)
    analysis.get_gpu_kernel_breakdown(visualize=False)
    analysis.get_comm_comp_overlap(visualize=False)
    kernel = analysis.t.symbol_table.get_sym_id_map()["kernel"]
    return sum(int((events["cat"] == kernel).sum()) for events in analysis.t.traces.values())


def gpufl(module: Any, folder: str) -> int:
    session = module.GpuFlightSession(folder, load_all_rotated=True)
    session.print_summary()
    session.inspect_hotspots()
    session.inspect_scopes()
    return len(session.kernels)


TOOLS = {"hta": (hta, "hta.trace_analysis", "HolisticTraceAnalysis"), "gpufl": (gpufl, "gpufl.analyzer", "gpufl")}


def cpu_s() -> float:
    """With that of the processes which it has waited for."""
    return sum(os.times()[:4])


def main(tool: str, folder: str) -> None:
    analyze, module_name, package = TOOLS[tool]
    module = importlib.import_module(module_name)
    start_cpu_s, start_wall_s = cpu_s(), time.monotonic()
    kernels = analyze(module, folder)
    cost = {"analysis_cpu_s": cpu_s() - start_cpu_s, "analysis_wall_s": time.monotonic() - start_wall_s}
    print(json.dumps({"name": f"{package} {importlib.metadata.version(package)}", "kernels": kernels, **cost}))


if __name__ == "__main__":
    main(*sys.argv[1:])
