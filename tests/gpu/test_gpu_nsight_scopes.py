"""The API's scopes, as Nsight Compute shows them."""

import re

import pytest
from other_profilers import TOOLS, find_tool

SCRIPT = "scope outer_scope { push plain_range scope inner_scope { launch empty } pop } sync"


@pytest.mark.alone
@pytest.mark.parametrize("how", ["alone", "recording", "from_a_program_with_the_library"])
def test_each_scope_is_one_nvtx_range(record, play, how):
    command = play(f"begin out {{ }} {SCRIPT} stop" if how == "recording" else SCRIPT, "play_api")
    inherited = {"NVTX_INJECTION64_PATH": f"{record.build}/././libwarptape.so"} if "library" in how else {}
    run = record.spawn(find_tool("ncu"), "--nvtx", *TOOLS["ncu"], *command, env=inherited, path=record.folder / "out")
    output = run.finish().stdout + run.stderr
    if "ERR_NVGPUCTRPERM" in output or "LibraryNotLoaded" in output:
        pytest.skip("Nsight Compute cannot profile here")
    assert re.findall(r"<\d+,(\w+)>", run.stdout) == ["outer_scope", "plain_range", "inner_scope"], output
    if how == "recording":
        assert run.count("range") == 2 and [note["topic"] for note in run.notes] == ["other_profiler"]
