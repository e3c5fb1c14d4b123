"""`warptape doctor`."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from harness import STANDINS

standin = pytest.mark.standin
# No interpreter to start, and none of the machine's own CUPTI.
BARE = {"PATH": "/nonexistent", "VIRTUAL_ENV": None, "CONDA_PREFIX": None, "CUDA_HOME": None, "PYTHONPATH": None}


@pytest.fixture
def doctor(record):
    def run(*flags, env=None, standins=STANDINS, program=record.program):
        env = ({} if record.gpu else BARE) | {"STANDIN_NO_CONTEXTS": 1} | (env or {})
        done = record.spawn(program, "doctor", "--json", *flags, env=env, standins=standins).finish()
        result = json.loads(done.stdout)
        assert (done.returncode, done.stderr) == (0 if result["ready"] else 1, "")
        for check in result["checks"].values():
            assert check["found"]
            assert ("remedy" in check) == (check["state"] in ("limited", "failed"))
        return result

    return run


@pytest.fixture
def without_driver_or_cuda_12():
    if Path("/dev/nvidiactl").exists() or list(Path("/usr/local").glob("cuda*/**/libcupti.so.12")):
        pytest.skip("this machine's own libraries would be found")


def says(result, name, state, found="", remedy=""):
    check = result["checks"][name]
    assert check["state"] == state, check
    assert found in check["found"]
    assert remedy in check.get("remedy", "")


def place_cupti(build, folder, major=13):
    folder.mkdir(parents=True)
    return str(shutil.copy(build / "tests/standins/cupti/libcupti.so.13", folder / f"libcupti.so.{major}"))


def test_it_names_what_a_recording_then_uses(doctor, record, play):
    result = doctor()
    assert (result["schema"], result["ready"]) == (1, True)
    for name in ("driver", "gpus", "cupti", "nvml", "device_nodes", "profilers", "options", "ring"):
        says(result, name, "ok")
    stream = record(*play("launch empty sync")).stream
    assert (result["driver"]["cuda"], str(result["cupti"]["version"])) == (
        stream.labels["driver"],
        stream.labels["cupti"],
    )
    assert result["cupti"]["cuda"].split(".")[0] == Path(result["cupti"]["path"]).name.split(".")[2]
    assert result["driver"]["release"][:3].isdigit()
    gpu, device = result["gpus"][0], stream.rows("device")[0]
    assert all(gpu[key] == device[key] for key in ("device", "name", "uuid", "memory_bytes"))
    assert gpu["compute_capability"] == f"{device['compute_major']}.{device['compute_minor']}"
    assert (result["ring_directory"], result["library"]) == (str(record.rings), str(record.library))


def test_the_page_fits_and_ends_with_the_verdict(record):
    ready = record.warptape("doctor", env={"COLUMNS": 60, "PATH": ""})
    assert (ready.returncode, ready.stdout.splitlines()[-1]) == (0, "Ready to record.")
    assert "compute capability" in " ".join(ready.stdout.split())
    assert max(map(len, ready.stdout.splitlines())) <= 60
    refused = record.warptape("doctor", env={"CUDA_INJECTION64_PATH": "/opt/other\x1b.so", "PATH": ""})
    assert (refused.returncode, refused.stdout.splitlines()[-1]) == (1, "GPU work cannot be recorded.")
    assert "Remedy: run one profiler" in refused.stdout
    assert "\x1b" not in refused.stdout


def test_it_records_nothing_itself(doctor, record):
    assert doctor(env=record.injection(record.folder / "run"))["ready"]
    assert not (record.folder / "run").exists()


def test_hidden_gpus_are_blamed_on_the_variable(doctor):
    result = doctor(env={"CUDA_VISIBLE_DEVICES": "", "STANDIN_DEVICES": 0})
    says(result, "gpus", "failed", "CUDA_VISIBLE_DEVICES=''", "unset")
    assert (result["visible_devices"], result["gpus"]) == ("", [])


@standin
@pytest.mark.usefixtures("without_driver_or_cuda_12")
def test_each_missing_library_has_its_remedy(doctor):
    nothing = doctor(standins=())
    says(nothing, "driver", "failed", "libcuda.so.1", "install an NVIDIA driver")
    says(nothing, "gpus", "skipped")
    says(nothing, "device_nodes", "failed", "/dev/nvidiactl", "nvidia-modprobe")
    assert nothing["driver"] == {}
    says(doctor(standins=("cuda", "nvml")), "cupti", "failed", remedy="pip install nvidia-cuda-cupti`")
    says(doctor(env={"STANDIN_CUDA_VERSION": 12040}), "cupti", "failed", "not found", "nvidia-cuda-cupti-cu12")
    blind = doctor(standins=("cuda", "cupti"))
    says(blind, "nvml", "limited", "libnvidia-ml.so.1", "utility")
    assert blind["ready"]
    assert "mig" not in blind["gpus"][0]


@standin
@pytest.mark.parametrize(
    ("env", "name", "state", "found", "remedy"),
    [
        ({"STANDIN_CUDA_VERSION": 11080}, "driver", "failed", "CUDA 11.8", "525"),
        ({"STANDIN_INIT_ERROR": 803}, "driver", "failed", "error 803", "reboot"),
        ({"STANDIN_INIT_ERROR": 34}, "driver", "failed", "error 34", "stubs"),
        ({"STANDIN_DEVICES": 0}, "gpus", "failed", "none", "--gpus all"),
        ({"STANDIN_DEVICES": 0, "STANDIN_MIG": 2}, "gpus", "failed", "MIG is enabled on 2", "nvidia-smi mig"),
        ({"STANDIN_CUPTI_VERSION": 140100}, "cupti", "failed", "CUDA 14.1", "libcupti.so.13"),
        ({"STANDIN_CUPTI_VERSION": 26}, "cupti", "ok", "CUDA 12.8", ""),
        ({"STANDIN_SUBSCRIBE_ERROR": 39}, "cupti", "failed", "MULTIPLE_SUBSCRIBERS", "another profiler"),
        ({"STANDIN_ENABLE_ERROR": 35}, "cupti", "failed", "PRIVILEGES", "root"),
        (
            {"WARPTAPE_CUPTI": "/nonexistent/libcupti.so"},
            "cupti",
            "failed",
            "/nonexistent/libcupti.so",
            "WARPTAPE_CUPTI",
        ),
        ({"STANDIN_CRASH_IN": "cuInit"}, "driver", "failed", "cuInit crashed: Segmentation", "dmesg"),
        ({"STANDIN_CRASH_IN": "cuptiSubscribe"}, "cupti", "failed", "starting CUPTI crashed", "WARPTAPE_CUPTI"),
        ({"STANDIN_CRASH_IN": "nvmlInit"}, "nvml", "limited", "nvmlInit crashed", "--telemetry 0"),
        ({"NSYS_PROFILING_SESSION_ID": 1}, "profilers", "failed", "nsys", "one profiler"),
        ({"NVTX_INJECTION64_PATH": "/opt/tool.so"}, "profilers", "limited", "/opt/tool.so", "unset"),
        ({"WARPTAPE_MAX_SIZE": "big"}, "options", "failed", "WARPTAPE_MAX_SIZE", "--help"),
        ({"WARPTAPE_RING_DIR": "/dev/null/rings"}, "ring", "failed", "/dev/null/rings", "WARPTAPE_RING_DIR"),
    ],
)
def test_trouble_is_named_with_its_remedy(doctor, env, name, state, found, remedy):
    result = doctor(env=env)
    says(result, name, state, found, remedy)
    assert result["ready"] == (state != "failed")


@standin
def test_a_driver_that_hangs_costs_only_its_own_answers(doctor):
    result = doctor("--timeout", "2s", env={"STANDIN_STUCK_IN": "cuInit"})
    says(result, "driver", "failed", "cuInit did not return within 2.00 s")
    assert result["driver"]["cuda"] == "13.0"
    says(result, "cupti", "skipped", "libcupti.so.13")


@standin
def test_several_gpus_and_instances_are_listed(doctor):
    gpus = doctor(env={"STANDIN_DEVICES": 3, "STANDIN_MIG": 1})["gpus"]
    assert [(gpu["name"], gpu["mig"]) for gpu in gpus] == [(f"Stand-in GPU {i}", True) for i in range(3)]


@standin
def test_cupti_is_found_where_a_job_would_find_it(doctor, build, tmp_path):
    chosen = place_cupti(build, tmp_path / "chosen")
    (tmp_path / "config").write_text(f"cupti = {chosen}\n")
    assert doctor("--config", tmp_path / "config")["cupti"]["path"] == chosen
    assert doctor(env={"WARPTAPE_CONFIG": tmp_path / "config"})["cupti"]["path"] == chosen
    wheel = place_cupti(build, tmp_path / "env/lib/python3.12/site-packages/nvidia/cu13/lib")
    assert doctor(env={"VIRTUAL_ENV": tmp_path / "env"})["cupti"]["path"] == wheel
    (tmp_path / "env/bin").mkdir()
    (tmp_path / "env/bin/python3").symlink_to("/bin/false")
    assert doctor(env={"PATH": tmp_path / "env/bin"})["cupti"]["path"] == wheel


@standin
@pytest.mark.usefixtures("without_driver_or_cuda_12")
def test_an_installation_finds_its_environments_cupti_and_its_own_gaps(doctor, record, play, build, tmp_path):
    packages = tmp_path / "env/lib/python3.12/site-packages"
    wheel = place_cupti(build, packages / "nvidia/cuda_cupti/lib", 12)
    (packages / "warptape/bin").mkdir(parents=True)
    program = shutil.copy(record.program, packages / "warptape/bin")
    how = {"env": BARE | {"STANDIN_CUDA_VERSION": 12040, "STANDIN_CUPTI_VERSION": 22}}
    says(doctor(program=program, **how), "libraries", "failed", "libwarptape.so is missing")
    shutil.copy(record.library, packages / "warptape/bin")
    result = doctor(program=program, **how)
    says(result, "libraries", "limited", "libwarptape-watch.so")
    assert (result["ready"], result["cupti"]["path"]) == (True, wheel)
    path = tmp_path / "run"
    run = record.spawn(program, "record", "-o", path, *play("launch empty sync"), path=path, **how).finish()
    assert run.count("kernel") == 1


@standin
def test_cupti_12_0_is_known_by_its_name_and_13_2_is_not_asked_without_a_driver(doctor, build, tmp_path):
    env = {"STANDIN_CUPTI_VERSION": 18, "WARPTAPE_CUPTI": place_cupti(build, tmp_path / "old", 12)}
    says(doctor(env=env), "cupti", "ok", "of CUDA 12.0")
    says(doctor(env={"STANDIN_CUPTI_VERSION": 18}), "cupti", "ok", "of an unknown release")
    says(doctor(env={"STANDIN_DEVICES": 0, "STANDIN_CRASH_IN": "cuptiGetVersion"}), "cupti", "skipped", "without a GPU")


def test_the_python_package_is_imported_to_see(doctor, package, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    (tmp_path / "warptape").mkdir()
    env = {"PATH": tmp_path / "bin", "PYTHONPATH": None}
    says(doctor(env=env), "python", "limited", "No module named 'warptape'", "-m pip install")
    found = doctor(env=env | {"PYTHONPATH": package})
    says(found, "python", "ok")
    assert found["package"] == str(package / "warptape")


def test_a_ring_directory_is_tried_but_not_created(doctor, tmp_path):
    assert doctor(env={"WARPTAPE_RING_DIR": tmp_path / "a/b"})["ring_directory"] == str(tmp_path / "a/b")
    assert not (tmp_path / "a").exists()
    assert not list(tmp_path.glob("*.ring"))


@pytest.mark.parametrize("flags", [["run"], ["--timeout", "soon"], ["--timeout", "0"], ["--jsno"]])
def test_wrong_usage_names_the_argument(record, flags):
    done = record.warptape("doctor", *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert flags[0] in done.stderr
