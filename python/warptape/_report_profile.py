"""The keys under the report's `profile`, which docs/kernels.md defines."""

from typing import TypedDict


class Counts(TypedDict, total=False):
    executions: int
    active_threads: int
    predicated_threads: int
    global_sectors: int
    ideal_global_sectors: int
    shared_wavefronts: int
    ideal_shared_wavefronts: int
    local_sectors: int
    divergent_branches: int


class Roofline(TypedDict, total=False):
    type: str
    operations: float
    dram_bytes: float
    intensity: float
    operations_per_s: float
    peak_operations_per_s: float
    peak_bytes_per_s: float
    roof_operations_per_s: float


class Fault(TypedDict, total=False):
    rule: str
    message: str
    remedy: str
    share: float
    file: str
    line: int


class _Code(TypedDict, total=False):
    file: str
    line: int
    samples: int
    not_issued: int
    stalls: dict[str, int]
    counts: Counts


class SourceLine(_Code, total=False):
    text: str


class Instruction(_Code, total=False):
    callee: str
    offset: int
    sass: str


class Judged(TypedDict, total=False):
    calls: int
    total_ns: int
    bound: str
    bottleneck: str
    faults: list[Fault]
    counters: dict[str, float]
    metrics: dict[str, float]
    roofline: Roofline
    counts: Counts


class Measured(Judged, total=False):
    pid: int
    rank: int
    device: int
    start_ns: int
    held_ns: int
    method: str
    passes: int
    cache: str
    reason: str
    unequal_passes: bool
    no_counters: str
    scope: str
    path: list[str]
    grid: list[int]
    block: list[int]
    dynamic_shared_bytes: int


class ProfiledKernel(Judged, total=False):
    name: str
    symbol: str
    cubin: int
    samples: int
    no_lines: str
    no_counters: str
    no_sass: str
    dense: bool
    stalls: dict[str, int]
    measurements: list[Measured]
    lines: list[SourceLine]
    instructions: list[Instruction]


class Source(TypedDict, total=False):
    file: str
    origin: str


class Profiled(TypedDict, total=False):
    engines: list[str]
    cache: str
    clocks: str
    passes: int
    held_ns: int
    pc_period: int
    samples: int
    dropped_samples: int
    foreign_samples: int
    pm_samples: int
    measured_ns: int
    sampled_ns: int
    missing: list[str]
    kernels: list[ProfiledKernel]
    scopes: list[Measured]
    sources: list[Source]
