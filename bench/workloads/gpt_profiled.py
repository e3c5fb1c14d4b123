"""GPT train, for the profiling engines.

step                     a warm-up step, and then one step between cudaProfilerStart and cudaProfilerStop
steps                    prints the times of a second of steps, as JSON
turns FOLDER SECONDS     recordings with and without PC sampling, in turns; prints a line of JSON for each
"""

import faulthandler
import gc
import itertools
import json
import statistics
import sys
import time
from pathlib import Path

import torch
from gpt import Step, time_steps, train

# The sampler is read once a second, and a turn must bear its share of that.
TURN_NS = 1e9
UNTIMED_STEPS = 3
# Each side is first equally often, so a steady drift cancels.
ORDERS = (("none", "pc"), ("pc", "none"))


def one_step() -> None:
    step = train()
    time_steps(step, 1)
    torch.cuda.profiler.start()
    time_steps(step, 1)
    torch.cuda.profiler.stop()


def steps_of_a_turn(step: Step) -> int:
    return max(round(TURN_NS / statistics.median(time_steps(step, 5))), 1)


def take_turn(folder: Path, step: Step, steps: int, engines: str, pair: int) -> None:
    import warptape

    with warptape.record(folder, engines=engines) as recording:
        times = time_steps(step, UNTIMED_STEPS + steps)[UNTIMED_STEPS:]
    print(json.dumps({"pair": pair, "engines": engines, "step_ns": times, "tape": str(recording.path)}), flush=True)


def take_turns(folder: Path, seconds: float) -> None:
    import warptape

    # As under `record --engines pc`, the engine sees each module being loaded.
    with warptape.record(folder, engines="pc"):
        step = train()
        steps = steps_of_a_turn(step)
    end = time.monotonic() + seconds
    for pair in itertools.count():
        for engines in ORDERS[pair % 2]:
            take_turn(folder, step, steps, engines, pair)
        if pair % 2 and time.monotonic() > end:
            break


def main() -> None:
    faulthandler.enable()
    torch.set_default_device("cuda")
    gc.freeze()
    match sys.argv[1:]:
        case ["step"]:
            one_step()
        case ["steps"]:
            step = train()
            print(json.dumps({"step_ns": time_steps(step, steps_of_a_turn(step))}))
        case ["turns", folder, seconds]:
            take_turns(Path(folder), float(seconds))
        case _:
            raise SystemExit(__doc__)


if __name__ == "__main__":
    main()
