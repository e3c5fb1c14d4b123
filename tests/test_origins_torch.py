"""Operators, modules, the backward pass, steps and memory, with PyTorch on the CPU. tests/gpu has real kernels.

WARPTAPE_TEST_TORCH names Pythons that have PyTorch, separated by colons, if this one does not.
"""

import importlib.util
import os
import sys
import textwrap

import pytest
from origin_checks import PROGRAMS, chain_of, chains, counter_values, in_order, innermost, line_of, steps

INTERPRETERS = os.environ.get("WARPTAPE_TEST_TORCH") or (sys.executable if importlib.util.find_spec("torch") else "")
PRELUDE = (
    "import copy, driver, threading, torch; from torch import nn; from torch_driver import *; x = torch.ones(2, 2)"
)
pytestmark = pytest.mark.standin


@pytest.fixture(params=INTERPRETERS.split(":"))
def job(request, python):
    """Runs a script whose first line is the prelude: under --torch without the package, or with `mode=None` with it."""
    if not request.param:
        pytest.skip("PyTorch is not installed; WARPTAPE_TEST_TORCH can name a Python that has it")

    def run(source, prelude=PRELUDE, mode="record"):
        how = {"mode": mode, "options": ["--torch"], "env": {"PYTHONPATH": PROGRAMS}} if mode else {}
        return python(prelude + textwrap.dedent(source), interpreter=request.param, timeout=200, **how)

    return run


def parts(run, *roles):
    return [tuple(innermost(chain, role) for role in roles) for chain in chains(run)]


def test_forward_and_backward_kernels_have_line_module_and_operator(job):
    source = """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.blocks = nn.ModuleList([nn.ModuleDict({"up": linear()}) for _ in range(2)])
            def forward(self, x):
                for block in self.blocks:
                    x = block["up"](x)  # layer
                return x @ x  # product
        net = Net()
        net.blocks[0]["up"].weight.register_post_accumulate_grad_hook(lambda _: driver.launch())  # hook
        for _ in range(2):
            net(x).sum().backward()
        driver.launch()  # outside
        """
    run = job(source)
    layer, product, hook, outside = (line_of(source, name) for name in ("layer", "product", "hook", "outside"))
    calls = [(layer, "Net.blocks.0.up"), (layer, "Net.blocks.1.up"), (product, "Net")]
    step = [(*call, None, "aten::mm") for call in calls]
    step += [(*calls[index], "MmBackward0", "aten::mm") for index in (2, 2, 1, 1, 0)]
    step += [(hook, "Net.blocks.0.up", *["torch::autograd::AccumulateGrad"] * 2)]
    assert parts(run, "line", "module", "backward", "operator") == [*step, *step, (outside, None, None, None)]
    assert [link.place for link in chains(run)[0] if link.role == "module"] == ["Linear"]
    assert not run.notes


def test_modules_keep_the_paths_that_a_user_would_give(job):
    run = job(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.extra = nn.Sequential(linear()), []
            def forward(self, x):
                return [module(x) for module in (*self.body, *self.extra)]
            def generate(self, x):
                return [self.body(x) for _ in range(1)]
        class Outer(nn.Sequential): pass

        net = Net()
        net.generate(x)
        net.body(x)
        Outer(copy.deepcopy(net.body))(x)
        net.body.append(linear()), net.extra.append(linear())
        net(x)
        alone = linear()
        alone(x)
        outer = Outer(alone)
        outer(x), outer(x)
        nn.DataParallel(Net())(x)
        for index in range(20):  # Each at the address of an earlier one.
            type(f"Model{index}", (nn.Sequential,), {})(linear())(x)
        """
    )
    found = [module for (module,) in parts(run, "module")]
    assert found[:6] == ["Net.body.0", "Net.body.0", "Outer.0.0", "Net.body.0", "Net.body.1", "Net.(Linear)"]
    assert found[6:7] + found[8:] == ["Linear", "Outer.0", "Net.body.0", *(f"Model{index}.0" for index in range(20))]


def test_a_distributed_model_has_its_own_paths(job):
    run = job(
        """
        import os
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
        model = nn.parallel.DistributedDataParallel(nn.Sequential(linear()))
        for _ in range(2):
            model(x).sum().backward()
        x @ x
        """
    )
    assert parts(run, "module") == [("Sequential.0",)] * 4 + [(None,)]
    assert in_order(run)[-1]["scope"] == ()


def test_custom_functions_and_checkpoints(job):
    source = """
        from torch.utils.checkpoint import checkpoint
        class Double(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                driver.launch()  # forward
                return x * 2
            @staticmethod
            def backward(context, slope):
                driver.launch()  # backward
                return slope * 2
        x.requires_grad_()
        y = Double.apply(x)  # apply
        y.sum().backward()
        class Net(nn.Sequential):
            def forward(self, x, reentrant):
                return checkpoint(lambda x: self[0](x).sin(), x, use_reentrant=reentrant)  # checkpoint
        for reentrant in (False, True):
            Net(linear())(x, reentrant).sum().backward()
        """
    run = job(source)
    found = parts(run, "line", "backward", "operator")
    assert found[0] == (line_of(source, "forward"), None, "Double")
    assert found[1] == (line_of(source, "backward"), "DoubleBackward", "DoubleBackward")
    assert chains(run)[1][0].line == line_of(source, "apply")
    nodes = [None, "SinBackward0", "MmBackward0", "MmBackward0"]
    nodes += [None, "CheckpointFunctionBackward", "MmBackward0", "MmBackward0"]
    expected = [(line_of(source, "checkpoint"), "Net.0", node) for node in nodes]
    assert parts(run, "line", "module", "backward")[2:] == expected


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        ("[a] * 3", ["SGD"] * 3),
        ("[a, b] * 4", ["SGD"] * 4),
        ("[a, b, adam] * 4", ["SGD", "Adam", "Adam", "Adam"]),
        ("[a] * 2 + [adam] * 4", ["SGD", "SGD", "Adam", "Adam", "Adam"]),
        ("[Wrapper(weights)] * 2", ["Wrapper"] * 2),
    ],
)
def test_one_optimizer_ends_each_step(job, rounds, expected):
    run = job(
        f"""
        weights = [x.requires_grad_()]
        a, b, adam = torch.optim.SGD(weights), torch.optim.SGD(weights), torch.optim.Adam(weights)
        class Wrapper(torch.optim.SGD):
            def step(self):
                adam.step(), super().step()
        x @ x
        for optimizer in {rounds}:
            optimizer.step()
        """
    )
    assert steps(run) == expected


def test_named_ranges_become_scopes_wherever_they_end(job):
    run = job(
        """
        from torch.profiler import record_function
        x @ x
        with record_function("outer"), record_function("inner"):
            x @ x
        handed_over = record_function("handed over").__enter__()
        x @ x
        other = threading.Thread(target=handed_over.__exit__, args=[None] * 3)
        other.start(), other.join()
        x @ x
        for batch in torch.utils.data.DataLoader([x], num_workers=1):
            pass
        """
    )
    assert [row["scope"] for row in in_order(run)] == [(), ("outer", "inner"), ("handed over",), ()]
    assert any("DataLoader" in row["scope"][-1] for row in run.stream.rows("range"))


def test_ranges_that_overlap_end_when_they_do(job):
    """As when a profiler's step() is called inside a range."""
    run = job(
        """
        from torch.profiler import record_function
        optimizer = torch.optim.SGD([x.requires_grad_()])
        x @ x
        turn = record_function("turn").__enter__()
        for _ in range(70):
            with record_function("batch"):
                optimizer.step()
                turn.__exit__(None, None, None)
                turn = record_function("turn").__enter__()
            x @ x
        """
    )
    assert [row["scope"] for row in in_order(run)] == [()] + [("turn",)] * 70
    assert steps(run) == ["SGD"] * 70


def test_memory_has_every_peak_and_ends_each_step_exactly(job):
    run = job(
        """
        optimizer = torch.optim.SGD([x.requires_grad_()])
        for peak in (1003, 1002):
            for allocated in (1000, peak, 1001, 1000, 10, 11):
                report_memory(1, allocated, 6400)
            optimizer.step()
        report_memory(1, 12, 3200)
        """
    )
    assert counter_values(run, "torch.allocated_bytes:1") == [1000, 1003, 10, 11, 1000, 1002, 10, 11, 12]
    assert counter_values(run, "torch.reserved_bytes:1") == [6400, 6400, 6400, 3200]
    assert not counter_values(run, "torch.allocated_bytes:0")


def test_a_process_without_gpu_work_has_no_stream(job):
    source = "import torch; torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()"
    assert not job(source, prelude="").streams


COMPILED = """
    from torch._dynamo.utils import counters
    class Net(nn.Sequential):
        def forward(self, x):
            x = self[0](x)
            torch._dynamo.graph_break()
            return self[1](x)
    torch.manual_seed(0)
    model = torch.compile(Net(linear(), linear()), backend="aot_eager")
    optimizer = torch.optim.SGD(model.parameters(), foreach=True)
    update = torch.compile(lambda: optimizer.step(), backend="aot_eager")
    for rows in (2, 2, 3, 3):
        loss = model(torch.rand(rows, 2)).sum()  # model
        loss.backward()
        update()
    print("result", loss.item(), *(dict(counters[name]) for name in ("frames", "stats")), len(counters["graph_break"]))
    """


def test_compiling_is_undisturbed(job):
    run = job(COMPILED)
    assert run.printed("result") == job(COMPILED, mode=None).printed("result") != []
    last = chains(run)[-5:]
    assert [innermost(chain, "backward") for chain in last] == [None] * 2 + ["CompiledFunctionBackward"] * 3
    assert {innermost(chain, "module") for chain in last} == {"Net"}
    assert {chain[0].line for chain in last} == {line_of(COMPILED, "model")}
    assert steps(run) == ["SGD"] * 4


@pytest.mark.parametrize("first", ["torch", "warptape"])
def test_recordings_repeat_beside_the_profiler_in_any_order_of_imports(job, first):
    source = f"""
        import {first}, warptape
        for _ in range(2):
            with warptape.record(torch=True):
                import torch, torch_driver
                x = torch.ones(2, 2)
                with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
                    x @ x  # product
                print("profiled", sum(event.name == "aten::mm" for event in profile.events()))
            x @ x
        """
    run = job(source, prelude="", mode=None)
    assert parts(run, "line", "operator") == [(line_of(source, "product"), "aten::mm")] * 2
    assert run.printed("profiled") == ["1", "1"]


def test_attaching_changes_no_state_of_the_job(job):
    run = job(
        """
        import os, warptape
        def state():
            return torch.get_rng_state().tolist(), torch.is_grad_enabled(), torch.cuda.is_initialized()
        with warptape.record(), torch.inference_mode(), torch.device("meta"):
            before = state(), os.listdir("/proc/self/task")
            from warptape import origins
            origins.attach(torch=True)
            assert (state(), os.listdir("/proc/self/task")) == before
        """,
        mode=None,
    )
    assert not run.notes


def test_attaching_again_after_the_modules_were_forgotten(job):
    run = job(
        """
        import sys, warptape
        from unittest import mock
        for allocated in (1, 2):
            with mock.patch.dict(sys.modules), warptape.record(torch=True):
                report_memory(0, allocated, 64)
        """,
        mode=None,
    )
    assert counter_values(run, "torch.allocated_bytes:0") == [1, 2]


def test_attaching_inside_a_profiler_that_records_shapes(job):
    source = """
        import warptape
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True):
            with warptape.record(torch=True):
                y = linear()(x)  # forward
                y.sum().backward()
        """
    run = job(source, mode=None)
    assert parts(run, "line", "backward") == [(line_of(source, "forward"), node) for node in (None, "MmBackward0")]
    assert not run.notes


def test_a_changed_layout_leaves_lines_and_a_note(job):
    source = """
        import os, warptape
        os.makedirs("other/include/ATen")
        with open("other/include/ATen/record_function.h", "w") as header:
            header.write("class RecordFunctionCallback { int changed; };")
        torch.__file__ = os.path.abspath("other/__init__.py")
        with warptape.record(torch=True):
            x @ x  # product
        """
    run = job(source, mode=None)
    (note,) = run.notes
    assert "RecordFunction has changed" in note["message"]
    assert [link.role for link in chain_of(*run.rows("kernel"))] == ["line"] * 4
    assert parts(run, "line") == [(line_of(source, "product"),)]
