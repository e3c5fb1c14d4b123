"""What the benchmark of `watch` compares, and for how long. A new comparison is a row of COMPARISONS."""

from dataclasses import dataclass
from enum import Enum


class State(Enum):
    RUNNING = "running"
    PAUSED = "paused"
    IN_WINDOW = "in a window"
    AFTER_WINDOW = "after a window"


@dataclass(frozen=True)
class Side:
    arm: str
    state: State = State.RUNNING


@dataclass(frozen=True)
class Comparison:
    """Two sides of one arm are one process if their states differ, and otherwise two."""

    name: str
    title: str
    top: Side
    bottom: Side
    seconds: dict[str, float]  # By workload: how long each pair takes turns.
    judged: bool = False  # The targets apply to it.

    @property
    def within_process(self) -> bool:
        return self.top.arm == self.bottom.arm and self.top.state != self.bottom.state

    @property
    def needs_window(self) -> bool:
        return self.top.state in (State.IN_WINDOW, State.AFTER_WINDOW)


BARE, WATCH, PAUSED = Side("bare"), Side("watch"), Side("watch", State.PAUSED)
AROUND_WINDOWS = {"stream_storm": 0.25, "decode": 0.8, "graph": 0.4}

# In the order in which they run.
COMPARISONS = {
    comparison.name: comparison
    for comparison in (
        Comparison(
            "watch",
            "watch / bare",
            WATCH,
            BARE,
            {"stream_storm": 0.4, "graph_storm": 0.2, "decode": 2.0, "graph": 0.4, "train": 2.0},
            judged=True,
        ),
        Comparison(
            "self",
            "watch / itself paused",
            WATCH,
            PAUSED,
            {"stream_storm": 0.25, "decode": 2.5, "graph": 0.25, "train": 2.0},
        ),
        Comparison("paused", "paused / bare", PAUSED, BARE, {"stream_storm": 0.25, "decode": 2.0}),
        Comparison(
            "control", "bare / bare", BARE, BARE, {"stream_storm": 0.4, "decode": 2.0, "graph": 0.4, "train": 2.0}
        ),
        Comparison(
            "every",
            "--checkpoint-every 1 / bare",
            Side("watch-every"),
            BARE,
            {"stream_storm": 0.25},
        ),
        Comparison(
            "floor",
            "CUPTI's floor / bare",
            Side("floor"),
            BARE,
            {"stream_storm": 0.25, "graph_storm": 0.25, "decode": 1.2, "graph": 0.25, "train": 1.0},
        ),
        Comparison("window", "in a window / bare", Side("watch", State.IN_WINDOW), BARE, AROUND_WINDOWS),
        Comparison("after", "after a window / bare", Side("watch", State.AFTER_WINDOW), BARE, AROUND_WINDOWS),
    )
}
