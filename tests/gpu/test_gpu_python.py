"""warptape.record and warptape.scope in a PyTorch program that has no launcher."""

import json

import pytest
from gpu_checks import TIMEOUT_S, script

# For each scene: the kernels by scope of each of its recordings, and the kernels that torch.profiler saw.
SCENES = {
    "before_cuda": ([{"work/nvtx": 10}], []),
    "torch_first": ([{"work": times * 100} for times in range(1, 21)], []),
    "profiler_later": ([{"work": 2}, {"work": 4}, {"work": 6}, {"work": 8}], [3, 5, 7]),
    "tasks": ([{"a": 30, "a/thread": 300, "b": 50, "b/thread": 500}], []),
    "compiled": ([{"work": 2}], []),
}


@pytest.mark.parametrize("scene", SCENES)
def test_pytorch_records_itself(python, scene):
    scopes, profiled = SCENES[scene]
    run = python(script("torch_recorded", needs="torch")[1], scene, timeout=TIMEOUT_S)
    assert [json.loads(text) for text in run.printed("recorded")] == [
        {"scopes": each, "missing": []} for each in scopes
    ], run.stderr
    assert [int(text) for text in run.printed("profiled")] == profiled
    assert run.report()["complete"]


def test_a_profiler_that_ran_first_is_left_alone_and_the_result_says_so(python):
    run = python(script("torch_recorded", needs="torch")[1], "profiler_first", timeout=TIMEOUT_S)
    (recorded,) = map(json.loads, run.printed("recorded"))
    assert not recorded["scopes"] and "torch.profiler" in recorded["missing"][0]
    assert run.printed("profiled") == ["3", "5"]
