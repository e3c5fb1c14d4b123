"""The release wheel, which `make test-gpu WHEEL=FILE` names. Nothing of the build under test takes part."""

import json

import installations
import pytest
from gpu_checks import TIMEOUT_S, Expectations, script
from origin_checks import steps

READ_KERNELS = "import json, sys, warptape; print(json.dumps(list(warptape.open(sys.argv[1])['kernel'])))"


@pytest.mark.skipif(not installations.given_wheel(), reason="no wheel is named in WARPTAPE_TEST_WHEEL")
@pytest.mark.parametrize("how", ["command", "api"])
def test_the_wheel_records_pytorch(record, tmp_path, how):
    command = script("torch_installed", needs="torch")
    installed = installations.target(tmp_path / "site")
    record.program = installed.command
    if how == "command":
        run = record(*command, options=["--torch"], timeout=TIMEOUT_S)
    else:
        run = record.spawn(*command, "run", path=tmp_path / "run", env=installed.env).finish(TIMEOUT_S)
    with Expectations(run) as expect:
        libraries = run.printed("library")
        expect.within("libraries in the job", len(libraries), 2)
        expect.equal("not the wheel's", [path for path in libraries if not path.startswith(f"{installed.site}/")], [])
        kernels = json.loads(installations.run(installed.python, "-c", READ_KERNELS, run.path, **installed.env))
        expect.within("kernels", len(kernels), 5 * 10)
        expect.whole_tape(len(kernels))
        for backward in (False, True):
            modules = {row["module_class"] for row in kernels if bool(row["backward"]) == backward}
            expect.equal(f"modules without kernels, backward={backward}", {"Linear", "ReLU"} - modules, set())
        expect.equal("kernels without an operator", [row["name"] for row in kernels if not row["operator"]], [])
        expect.equal("the script is a source", str(command[1]) in {row["source_file"] for row in kernels}, True)
        expect.equal("steps", steps(run), ["AdamW"] * 5)
