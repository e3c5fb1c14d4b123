"""GPT-2 (124M, random weights) as a worker; docs/benchmark.md has the protocol.

train        batch 16 x 1024 tokens, bf16, AdamW: bound by the GPU
decode       batch 1 x 16 tokens, eager forward: bound by launches
decode_nvtx  the same, with an NVTX range around each layer
graph        the same forward, replayed as a CUDA graph
"""

import argparse
import gc
import json
import os
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, LAYERS, VOCAB = 768, 12, 12, 50304
Step = Callable[[], None]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


def gpt() -> nn.Sequential:
    layers = [nn.Embedding(VOCAB, WIDTH), *(Block() for _ in range(LAYERS)), nn.Linear(WIDTH, VOCAB, bias=False)]
    return nn.Sequential(*layers).bfloat16()


def train() -> Step:
    model, tokens = gpt(), torch.randint(VOCAB, (16, 1024))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> None:
        F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def decode() -> Step:
    model, tokens = gpt(), torch.randint(VOCAB, (1, 16))

    def step() -> None:
        with torch.no_grad():
            model(tokens)

    return step


def decode_nvtx() -> Step:
    layers, tokens = [(f"layer {i}", layer) for i, layer in enumerate(gpt())], torch.randint(VOCAB, (1, 16))

    def step() -> None:
        with torch.no_grad():
            x = tokens
            for name, layer in layers:
                torch.cuda.nvtx.range_push(name)
                x = layer(x)
                torch.cuda.nvtx.range_pop()

    return step


def graph() -> Step:
    forward, captured = decode(), torch.cuda.CUDAGraph()
    forward()
    with torch.cuda.graph(captured):
        forward()

    def step(keep_weights_alive: Step = forward) -> None:
        captured.replay()

    return step


WORKLOADS = {make.__name__: make for make in (train, decode, decode_nvtx, graph)}


def time_steps(step: Step, steps: int) -> list[int]:
    times = []
    for _ in range(steps):
        start = time.perf_counter_ns()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter_ns() - start)
    return times


def run_turn(step: Step, warm_up: int, steps: int, args: argparse.Namespace) -> dict[str, object]:
    if not args.torch_profiler or not steps:
        return {"step_ns": time_steps(step, warm_up + steps)[warm_up:]}
    with torch.profiler.profile(with_stack=args.with_stack, with_modules=args.with_stack) as profile:
        times = time_steps(step, warm_up + steps)[warm_up:]
    if args.no_export:
        return {"step_ns": times}
    profile.export_chrome_trace(args.torch_profiler)
    return {"step_ns": times, "trace_bytes": os.path.getsize(args.torch_profiler)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch-profiler", metavar="FILE", help="run each turn under torch.profiler; export to FILE")
    parser.add_argument("--with-stack", action="store_true", help="have it record Python stacks and modules too")
    parser.add_argument("--no-export", action="store_true", help="drop what it recorded, in place of writing FILE")
    parser.add_argument("commands", nargs="?", default="/dev/stdin")
    parser.add_argument("replies", nargs="?", default="/dev/stdout")
    args = parser.parse_args()
    torch.set_default_device("cuda")
    gc.freeze()  # Collections then skip PyTorch's modules, which would take longer than a hundred steps.
    built: dict[str, Step] = {}

    with open(args.commands) as commands, open(args.replies, "a", buffering=1) as replies:
        print(json.dumps({"pid": os.getpid(), "torch": torch.__version__}), file=replies)
        for line in commands:
            match line.split():
                case ["run", name, warm_up, steps] if name in WORKLOADS:
                    if name not in built:
                        built[name] = WORKLOADS[name]()
                    reply = run_turn(built[name], int(warm_up), int(steps), args)
                case ["release"]:
                    built.clear()
                    gc.collect()
                    torch.cuda.empty_cache()
                    reply = {}
                case ["quit"]:
                    break
                case _:
                    raise SystemExit(f"gpt.py: unknown command: {line}")
            print(json.dumps(reply), file=replies)
        print(json.dumps({"last_statement_ns": time.monotonic_ns()}), file=replies)


if __name__ == "__main__":
    main()
