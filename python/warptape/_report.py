"""The keys of `warptape report --json`, which docs/report.md defines. A figure that was not measured has none."""

from typing import TypedDict

from ._report_profile import Profiled

_Class = TypedDict("_Class", {"class": str}, total=False)


class Filter(TypedDict, total=False):
    from_ns: int
    to_ns: int
    run: str
    pid: int
    rank: int
    device: int
    scope: str
    name: str
    window: int
    module: str
    operator: str
    line: str


class Totals(TypedDict, total=False):
    kernels: int
    kernel_time_ns: int
    launches: int
    lost: int
    gpu_ns: int
    unscoped_kernels: int
    unscoped_gpu_ns: int


class Time(TypedDict, total=False):
    span_ns: int
    busy_ns: int
    idle_ns: int
    compute_ns: int
    communication_ns: int
    overlap_ns: int


class Period(TypedDict, total=False):
    start_ns: int
    duration_ns: int


class Finding(TypedDict, total=False):
    rule: str
    kernel: str
    message: str
    at_stake_ns: int
    estimate: bool
    bytes: int
    evidence: list[str]
    remedy: str
    variant: int
    scope: str
    operator: str
    module: str
    file: str
    line: int
    function: str
    pid: int
    rank: int
    device: int
    start_ns: int
    duration_ns: int


class IdleCauses(TypedDict, total=False):
    host_late_ns: int
    host_sync_ns: int
    host_copy_ns: int
    other_stream_ns: int
    queued_ns: int
    warm_up_ns: int
    unknown_ns: int


class WarmUp(Period, total=False):
    autotuned_kernels: int


class Run(TypedDict, total=False):
    id: str
    command: str
    start_ns: int
    end_ns: int
    exit_status: int
    signal: int


class OfProcess(TypedDict, total=False):
    pid: int
    rank: int


class Process(OfProcess, total=False):
    host: str
    command: str
    run: str
    complete: bool
    damaged: bool
    ending: str
    start_ns: int
    end_ns: int
    kernels: int
    kernel_time_ns: int
    cpu_percent: int
    peak_rss_bytes: int
    host_cpu_percent: int
    host_min_available_bytes: int
    warm_up: WarmUp
    clock_offset_ns: int
    clock_error_ns: int


class Gauge(TypedDict, total=False):
    min: int
    mean: int
    max: int


class Telemetry(TypedDict, total=False):
    samples: int
    utilization_percent: Gauge
    memory_utilization_percent: Gauge
    memory_used_bytes: Gauge
    power_mw: Gauge
    power_limit_mw: Gauge
    temperature_c: Gauge
    sm_clock_mhz: Gauge
    memory_clock_mhz: Gauge
    sm_activity_percent: Gauge
    sm_occupancy_percent: Gauge
    tensor_activity_percent: Gauge
    dram_activity_percent: Gauge
    pcie_tx_bytes_per_s: Gauge
    pcie_rx_bytes_per_s: Gauge
    nvlink_tx_bytes_per_s: Gauge
    nvlink_rx_bytes_per_s: Gauge
    throttled_samples: int
    throttled_by: dict[str, int]


class Device(TypedDict, total=False):
    device: int
    name: str
    uuid: str
    host: str
    arch: str
    sm_count: int
    memory_bytes: int
    kernels: int
    kernel_time_ns: int
    time: Time
    idle_causes: IdleCauses
    telemetry: Telemetry


class Loss(TypedDict, total=False):
    reason: str
    count: int


class Note(TypedDict, total=False):
    topic: str
    message: str
    count: int


class Untraced(Period, total=False):
    pid: int
    reason: str
    interruption: bool


class Durations(TypedDict, total=False):
    calls: int
    total_ns: int
    min_ns: int
    p50_ns: int
    p99_ns: int
    max_ns: int


class Shape(TypedDict, total=False):
    calls: int
    total_ns: int
    grid: list[int]
    block: list[int]
    cluster: list[int]
    registers: int
    static_shared_bytes: int
    dynamic_shared_bytes: int
    local_bytes: int
    carveout_bytes: int
    variant: int
    autotuning_trial: bool
    theoretical_occupancy: float
    occupancy_by: dict[str, float]
    limiter: str
    blocks_per_sm: int
    waves: float


class Frame(TypedDict, total=False):
    function: str
    module: str
    offset: int


class Place(TypedDict, total=False):
    file: str
    line: int
    function: str


class Origin(Place, total=False):
    operator: str
    backward: str
    module: str
    calls: int
    total_ns: int


class Kernel(Durations, total=False):
    name: str
    symbol: str
    variants: int
    shapes: list[Shape]
    launch_stack: list[Frame]
    origins: list[Origin]


class Graph(Durations, total=False):
    pid: int
    id: int


class Scope(TypedDict, total=False):
    name: str
    path: list[str]
    domain: str
    depth: int
    calls: int
    cpu_ns: int
    kernels: int
    gpu_ns: int
    self_gpu_ns: int


class Load(TypedDict, total=False):
    kernels: int
    gpu_ns: int
    backward_kernels: int
    backward_gpu_ns: int


class Operator(Load, total=False):
    name: str


class Module(Load, _Class, total=False):
    path: str
    name: str
    depth: int
    self_gpu_ns: int


class Line(Place, Load, total=False):
    sync_ns: int
    copy_ns: int


class Steps(OfProcess, total=False):
    run: str
    name: str
    scope: str
    graph: int
    count: int
    mean_ns: int
    typical_ns: int
    min_ns: int
    max_ns: int
    slowest_start_ns: int
    period_ns: int
    traced_count: int
    kernels: int
    gpu_ns: int


class Counter(OfProcess, total=False):
    run: str
    name: str
    count: int
    not_finite: int
    last: float
    min: float
    max: float


class FrameworkMemory(OfProcess, total=False):
    run: str
    framework: str
    device: int
    samples: int
    peak_allocated_bytes: int
    peak_reserved_bytes: int


class Transfer(TypedDict, total=False):
    calls: int
    bytes: int
    total_ns: int
    bytes_per_second: int


class Copy(Transfer, total=False):
    direction: str
    from_memory: str
    to_memory: str


class Unified(TypedDict, total=False):
    event: str
    count: int
    bytes: int
    total_ns: int
    bytes_per_second: int


class Memory(TypedDict, total=False):
    kind: str
    device: int
    peak_bytes: int
    lower_bound: bool
    allocations: int
    allocated_bytes: int
    frees: int


class Call(TypedDict, total=False):
    name: str
    category: str
    calls: int
    failed: int
    total_ns: int
    max_ns: int


class UnfinishedCall(TypedDict, total=False):
    name: str
    pid: int
    thread: int
    thread_name: str
    start_ns: int


class Mark(TypedDict, total=False):
    name: str
    domain: str
    count: int


class Launches(Period, total=False):
    launches: int


class Rate(TypedDict, total=False):
    logged_ns: int
    mean_per_second: float
    peak_per_second: int
    peak_start_ns: int
    timeline: list[Launches]


class WatchedProcess(OfProcess, total=False):
    launches: int


class WatchedKernel(TypedDict, total=False):
    name: str
    symbol: str
    calls: int
    in_graphs: int


class WatchedGraph(TypedDict, total=False):
    pid: int
    id: int
    launches: int
    kernels: int
    lower_bound: bool


class WatchedScope(TypedDict, total=False):
    name: str
    path: list[str]
    domain: str
    launches: int
    kernels: int


class WatchedCall(TypedDict, total=False):
    name: str
    error: str
    direction: str
    captured: bool
    calls: int
    bytes: int


class WindowKernel(TypedDict, total=False):
    name: str
    symbol: str
    calls: int
    total_ns: int
    calls_before: int
    earlier_window: int
    earlier_mean_ns: int
    change: str


class Window(OfProcess, Period, total=False):
    number: int
    reason: str
    open: bool
    span_ns: int
    busy_ns: int
    kernel_count: int
    kernel_time_ns: int
    kernel_count_before: int
    compared: bool
    kernels: list[WindowKernel]


class Incident(OfProcess, total=False):
    cause: str
    time_ns: int
    since_ns: int
    ended_ns: int
    stream: int
    function: str
    error: str
    bytes: int


class Xid(TypedDict, total=False):
    time_ns: int
    device: int
    xid: int


class Watch(TypedDict, total=False):
    aged: bool
    processes: list[WatchedProcess]
    launches: int
    graph_launches: int
    kernel_count: int
    lower_bound: bool
    rate: Rate
    kernels: list[WatchedKernel]
    graphs: list[WatchedGraph]
    scopes: list[WatchedScope]
    copies: list[WatchedCall]
    memsets: list[WatchedCall]
    allocations: list[WatchedCall]
    frees: list[WatchedCall]
    collectives: list[WatchedCall]
    failures: list[WatchedCall]
    counters: list[WatchedCall]
    steps: list[Steps]
    windows: list[Window]
    incidents: list[Incident]
    earlier_incidents: int
    xids: list[Xid]
    xids_cut: bool


class Health(TypedDict, total=False):
    device: int
    latest: dict[str, int]
    growth: dict[str, int]


class GpuEvent(TypedDict, total=False):
    time_ns: int
    device: int
    event: str
    code: int


class Tenant(TypedDict, total=False):
    device: int
    instance: int
    pid: int
    name: str
    uuid: str
    start_ns: int
    end_ns: int
    peak_bytes: int
    sm_activity_percent: int


class Monitor(TypedDict, total=False):
    start_ns: int
    end_ns: int
    health: list[Health]
    events: list[GpuEvent]
    earlier_events: int
    processes: list[Tenant]
    more_processes: int
    instances: list[Tenant]


class _Sometimes(TypedDict, total=False):
    start_ns: int
    end_ns: int
    interrupted: str
    unattributed: dict[str, Load]
    watch: Watch
    profile: Profiled
    monitor: Monitor


class Report(_Sometimes):
    schema: int
    complete: bool
    tape_bytes: int
    filter: Filter
    totals: Totals
    time: Time
    idle_gaps: list[Period]
    findings: list[Finding]
    more_findings: list[Finding]
    runs: list[Run]
    processes: list[Process]
    devices: list[Device]
    captured: list[str]
    losses: list[Loss]
    notes: list[Note]
    untraced: list[Untraced]
    problems: list[str]
    kernels: list[Kernel]
    graphs: list[Graph]
    scopes: list[Scope]
    operators: list[Operator]
    modules: list[Module]
    lines: list[Line]
    steps: list[Steps]
    counters: list[Counter]
    framework_memory: list[FrameworkMemory]
    copies: list[Copy]
    memsets: Transfer
    unified_memory: list[Unified]
    memory: list[Memory]
    host_time: dict[str, int]
    calls: list[Call]
    unfinished_calls: list[UnfinishedCall]
    marks: list[Mark]
