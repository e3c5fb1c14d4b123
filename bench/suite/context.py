"""What the parts of a run share: settings, places, the deadline and the results so far."""

import contextlib
import json
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Row = dict[str, Any]
MIB, GIB = 1 << 20, 1 << 30
GRACE_S = 15  # What a step that is under way may still take after the deadline.


class Failure(Exception):
    """A step gave no result. The message says why."""


@dataclass(frozen=True)
class Settings:
    """The knobs. Each is also a flag of run.py."""

    gpt_replicas: int = field(default=6, metadata={"help": "GPT processes for each arm"})
    gpt_rounds: int = field(default=4, metadata={"help": "turns for each GPT process; train and graph have fewer"})
    storm_replicas: int = field(default=10, metadata={"help": "storm processes for each arm"})
    storm_rounds: int = field(default=2, metadata={"help": "turns for each storm process and workload"})
    turn_s: float = field(default=0.45, metadata={"help": "length of the bare program's turn"})
    peer_steps: int = field(default=40, metadata={"help": "most steps in a peer's turn"})
    pin: int = field(default=1, metadata={"help": "1 pins the launching thread to one CPU during a turn, 0 does not"})
    storm_kernels: int = field(default=5_000_000, metadata={"help": "length of the long storm; the short has a tenth"})
    storm_repeats: int = field(default=1, metadata={"help": "runs of each storm for exactness and memory"})
    size_scale: float = field(default=1.0, metadata={"help": "factor on the length of the runs for tape size"})
    read_kernels: int = field(default=100_000_000, metadata={"help": "the long synthetic tape; the short has a tenth"})
    import_rounds: int = field(default=5, metadata={"help": "import-peers: turns for each tool and trace"})
    import_megabytes: int = field(default=2000, metadata={"help": "import-large: the longest trace"})
    view_kernels: int = field(default=50_000_000, metadata={"help": "the synthetic tape that view opens"})
    collector_senders: int = field(default=200, metadata={"help": "collector: senders at once"})
    collector_kernels_per_s: int = field(default=2_000_000, metadata={"help": "collector: what they record together"})
    collector_seconds: int = field(default=60, metadata={"help": "collector: for how long"})
    rollup_gpus: int = field(default=256, metadata={"help": "rollups: GPUs whose hour is stored and asked about"})
    inspect_rounds: int = field(default=5, metadata={"help": "inspect-speed: turns for each tool and filter"})
    inspect_sections: int = field(default=1, metadata={"help": "inspect-exact: 2 dumps cuBLASLt's sections too"})
    gpt_pairs: int = field(default=16, metadata={"help": "watch: pairs of a watched and a bare GPT process"})
    storm_pairs: int = field(default=32, metadata={"help": "watch: pairs of a watched and a bare storm process"})
    watch_scale: float = field(default=1.0, metadata={"help": "watch: factor on how long each pair takes turns"})
    watch_turn_s: float = field(default=0.015, metadata={"help": "watch: least length of the bare program's turn"})
    scope_replicas: int = field(default=5, metadata={"help": "processes that time scopes, for each language"})
    torch_pairs: int = field(default=4, metadata={"help": "torch: pairs of each arm and a bare GPT process"})
    pc_seconds: float = field(default=22.0, metadata={"help": "profile-pc: how long the two sides take turns"})
    ncu_multiple: float = field(default=0.0, metadata={"help": "profile-step: stop ncu at this multiple of our time"})
    seed: int = field(default=1, metadata={"help": "for the order of turns"})
    deadline_s: float = field(default=1500.0, metadata={"help": "start nothing new after this long"})


@dataclass
class Bench:
    build: Path
    out: Path
    scratch: Path
    rings: Path
    settings: Settings
    parts: list[str]
    arms: list[str]
    workloads: list[str]
    comparisons: list[str]
    results: Row = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started

    def check_deadline(self) -> None:
        if self.elapsed_s > self.settings.deadline_s:
            raise Failure("stopped at the deadline; raise --deadline-s")

    def time_limit(self, seconds: float) -> float:
        """The monotonic time at which to give up on something that may take this long."""
        return time.monotonic() + min(seconds, max(self.settings.deadline_s - self.elapsed_s, 0) + GRACE_S)

    def log(self, message: str) -> None:
        print(f"[{self.elapsed_s:5.1f} s] {message}", file=sys.stderr, flush=True)

    def add(self, table: str, row: Row) -> Row:
        """Keeps a row. Later changes to it are saved too."""
        self.results.setdefault(table, []).append(row)
        return row

    def save(self) -> None:
        self.results["wall_s"] = round(self.elapsed_s, 1)
        partial = self.out / "results.json.partial"
        partial.write_text(json.dumps(self.results, separators=(",", ":")))
        partial.replace(self.out / "results.json")

    @contextlib.contextmanager
    def isolated(self, name: str) -> Iterator[None]:
        """Turns any error inside into a recorded failure, so that the rest of the run goes on."""
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, Failure | OSError) else traceback.format_exc()
            self.add("failures", {"step": name, "reason": reason})
            self.log(f"FAILED {name}: {reason[-400:]}")

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """An isolated piece of work that is announced before and saved after."""
        self.log(name)
        with self.isolated(name):
            yield
        self.save()
