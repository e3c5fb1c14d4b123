"""Real kernels of each framework, attributed by `record --python` and `--torch`."""

import json
from collections import Counter

import pytest
from gpu_checks import TIMEOUT_S, Expectations, finish_reference, script
from origin_checks import chain_of, counter_values, innermost, line_of, lines, steps

JAX_MEMORY = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def kernels_in(run, scope):
    return [chain_of(row) for row in run.rows("kernel") if scope in row["scope"]]


def tally(chains, *roles):
    return Counter(tuple(innermost(chain, role) for role in roles) for chain in chains)


@pytest.mark.parametrize("framework", ["triton", "numba", "cupy", "jax"])
def test_kernels_have_the_line_that_launched_them(record, package, framework):
    command = script(framework, needs=framework)
    run = record(*command, options=["--python"], env=JAX_MEMORY, timeout=TIMEOUT_S)
    chains = [chain_of(row) for row in run.rows("kernel")]
    with Expectations(run) as expect:
        found = Counter((*lines(chain), innermost(chain, "operator")) for chain in chains)
        line = (command[1].name, "<module>", line_of(command[1], "launch"))
        expect.equal(f"kernels among {found}", found[line, "jit(advance)" if framework == "jax" else None], 37)
        expect.equal("notes", run.notes, [])


def test_jax_that_has_run_before_warptape_is_imported(python):
    script("jax", needs="jax")
    source = """
        import jax, jax.numpy as jnp
        @jax.jit
        def layers(x):
            for _ in range(8):
                x = jnp.tanh(x @ x)
            return x
        x = layers(jnp.ones((256, 256))).block_until_ready()
        import warptape
        with warptape.record(python=True):
            for _ in range(5):
                x = layers(x).block_until_ready()  # launch
        """
    run = python(source, env=JAX_MEMORY, timeout=TIMEOUT_S)
    found = tally(map(chain_of, run.rows("kernel")), "line", "operator")
    assert list(found) == [(line_of(source, "launch"), "jit(layers)")]
    assert found.total() >= 5 * 8


def test_pytorch_eager_and_replayed(record, package):
    command = script("torch_origins", needs="torch")
    profiled = record.spawn(*command, "profiled")
    run = record(*command, "eager", options=["--torch"], timeout=TIMEOUT_S)
    theirs = Counter(operator for _, operator in json.loads(finish_reference(profiled).printed("result")[0]))
    step, mlp = kernels_in(run, "step"), line_of(command[1], "mlp")
    with Expectations(run) as expect:
        # Counting these also shows that the range around the step holds the backward pass.
        expect.equal("kernels by operator", Counter(innermost(chain, "operator") for chain in step), theirs)
        expect.equal("kernels without a line", sum(not lines(chain) for chain in step), 0)
        found = tally(step, "line", "module", "backward", "operator")
        for layer in ("GPT.blocks.0", "GPT.blocks.1"):
            for expected in (
                (mlp, f"{layer}.mlp", None, "aten::addmm"),
                (mlp, f"{layer}.mlp", "AddmmBackward0", "aten::mm"),
                (mlp, f"{layer}.mlp", "AddmmBackward0", "aten::sum"),
                (mlp, layer, None, "aten::gelu"),
                (mlp, layer, "GeluBackward0", "aten::gelu_backward"),
            ):
                expect.within(f"kernels of {expected}", found[expected], 1)
        replayed = tally(kernels_in(run, "replay"), "line", "module", "operator")
        expect.equal(f"a replayed kernel among {replayed}", replayed[mlp, "GPT.blocks.1", "aten::gelu"], 1)
        expect.equal("steps", steps(run), ["SGD"] * 3)
        for kind in ("allocated", "reserved"):
            values = counter_values(run, f"torch.{kind}_bytes:0") or [0]
            expect.equal(f"peak and last {kind}", [f"{max(values):.0f} {values[-1]:.0f}"], run.printed(kind))
        expect.equal("notes", run.notes, [])


def test_pytorch_compiled(record, package, tmp_path):
    command = [*script("torch_origins", needs="torch"), "compiled"]
    # One cache, so that both runs have the same kernels, and the second need not compile them.
    env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor", "TORCHINDUCTOR_COMPILE_THREADS": 1}
    bare = finish_reference(record.spawn(*command, env=env))
    run = record(*command, options=["--torch"], env=env, timeout=TIMEOUT_S)
    rows = [row for row in run.rows("kernel") if "step" in row["scope"] and row["shape"]["name"].startswith("triton")]
    chains = [chain_of(row) for row in rows]
    with Expectations(run) as expect:
        expect.equal("losses, graphs, recompilations and breaks", run.printed("result"), bare.printed("result"))
        expected = {("GPT", None), ("GPT", "CompiledFunctionBackward")}
        expect.equal("fused kernels", set(tally(chains, "module", "backward")), expected)
        expect.equal("their files", {file for chain in chains for file, _, _ in lines(chain)}, {command[1].name})
        expect.equal("steps", steps(run), ["SGD"] * 3)
        expect.equal("notes", run.notes, [])
