"""`warptape inspect`, and `diff` and `check` on binaries. tests/unit/test_binary.c has damage and the GPUs' rules."""

import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from checks import pick

TESTS = Path(__file__).resolve().parent
FILES = TESTS / "binaries"
ARCHIVE, BEFORE, AFTER = FILES / "kernels.ar", FILES / "before.cubin", FILES / "after.cubin"
TILED = "void tiled<2048>(float*)"
NO_NVDISASM = {"NVDISASM": "/nowhere/nvdisasm"}

spec = importlib.util.spec_from_file_location("cuobjdump", TESTS.parent / "bench/suite/cuobjdump.py")
cuobjdump = importlib.util.module_from_spec(spec)
spec.loader.exec_module(cuobjdump)


@pytest.fixture
def run(record):
    def run(*arguments, status=0, env=None):
        done = record.warptape(*arguments, env=env)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def inspect(run):
    return lambda *arguments, status=0: json.loads(run("inspect", "--json", *arguments, status=status).stdout)


@pytest.fixture
def nvcc(without_sanitizers, tmp_path):
    path = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or pytest.skip("needs nvcc")
    return lambda *arguments: subprocess.run([path, *arguments], check=True, cwd=tmp_path)


@pytest.fixture
def differences(without_sanitizers, inspect):
    tool = cuobjdump.find() or pytest.skip("needs cuobjdump")

    def dump(flag, path):
        return subprocess.run([tool, flag, path], check=True, capture_output=True, encoding="latin-1").stdout

    def compare(path):
        theirs = cuobjdump.read_resources(dump("-res-usage", path).splitlines())
        cuobjdump.add_sections(theirs, dump("-elf", path).splitlines())
        return cuobjdump.differences(theirs, inspect(path))

    return compare


def test_every_figure_is_cuobjdumps_on_six_architectures(nvcc, differences, inspect, tmp_path):
    arches = ["sm_75", "sm_80", "sm_90", "sm_90a", "sm_100", "sm_120"]
    # From two runs of the front end, which takes most of the time.
    targets = [
        "-gencode=arch=compute_75,code=[sm_75,sm_80]",
        "-gencode=arch=compute_90,code=[sm_90,sm_90a,sm_100,sm_120]",
    ]
    nvcc("-fatbin", "-DEVERYTHING", *targets, FILES / "kernels.cu", "-o", "six.fatbin")
    assert differences(tmp_path / "six.fatbin") == []
    kernels = inspect("six.fatbin")["kernels"]
    assert sorted({kernel["arch"] for kernel in kernels}) == sorted(arches) and len(kernels) == 40
    assert [kernel["cluster"] for kernel in kernels if "cluster" in kernel] == [[2, 1, 1]] * 4


@pytest.mark.parametrize("name", ["kernels.ar", "abi8-sm_100a.cubin", "after.cubin"])
def test_every_figure_is_cuobjdumps_in_both_abis(differences, name, tmp_path):
    assert differences(shutil.copy(FILES / name, tmp_path / name.replace(".ar", ".a"))) == []


def test_relocatable_code_before_and_after_linking(nvcc, inspect, tmp_path):
    nvcc("-dc", "-DEVERYTHING", "-arch=sm_80", "-Xcompiler=-fPIC", FILES / "kernels.cu", "-o", "kernels.o")
    nvcc("-dlink", "-Xnvlink=--ignore-host-info", "-arch=sm_80", "-Xcompiler=-fPIC", "kernels.o", "-o", "linked.o")
    subprocess.run(["cc", "-shared", "kernels.o", "linked.o", "-o", "libkernels.so"], check=True, cwd=tmp_path)
    for name, kind, stack in [("kernels.o", "object", None), ("libkernels.so", "library", 400)]:
        found = inspect(name, "--name", "stacked", "--gpu", "H100")
        assert (found["kind"], found["gpu"]["runs"]) == (kind, "jit")
        assert [(kernel.get("stack_bytes"), kernel["frame_bytes"]) for kernel in found["kernels"]] == [(stack, 400)]
        assert pick(inspect(name, "--name", "hidden")["kernels"], "name") == ["hidden(int*)"]


def test_an_executable_with_padding_between_its_fatbins(inspect, tmp_path):
    lines = [
        '.section .nv_fatbin, "a"',
        *(f'.balign 8192\n.incbin "{FILES}/{name}.fatbin"' for name in ("lz4", "zstd")),
    ]
    command = ["cc", "-x", "assembler", "-", "-nostdlib", "-no-pie", "-Wl,-e0", "-o", tmp_path / "app"]
    subprocess.run(command, input="\n".join(lines) + "\n", text=True, check=True)
    found = inspect("app")
    assert (found["kind"], [image["module"] for image in found["images"]]) == ("executable", [0, 0, 1, 1])


def test_an_archive_lists_its_images_and_kernels(inspect):
    found = inspect(ARCHIVE)
    assert (found["schema"], found["kind"], found["toolkits"]) == (1, "archive", ["12.8", "13.0"])
    assert pick(found["images"], "name", "member", "compression") == [
        ("kernels.1.sm_80.cubin", "short.o", "lz4"),
        ("kernels.1.sm_80.ptx", "short.o", "lz4"),
        ("kernels.2.sm_90a.cubin", "a_member_with_a_long_name.o", "zstd"),
        ("kernels.3.sm_100f.cubin", "a_member_with_a_long_name.o", "zstd"),
    ]
    assert [image.get("abi") for image in found["images"]] == [7, None, 7, 8]
    tiled = [kernel for kernel in found["kernels"] if kernel["name"] == TILED]
    assert pick(tiled, "arch", "shared_bytes", "barriers", "max_threads") == [
        (arch, shared, 3, [128, 1, 1]) for arch, shared in [("sm_80", 8192), ("sm_90a", 9216), ("sm_100f", 9216)]
    ]
    assert [kernel.get("spills") for kernel in tiled] == [None, None, 0]
    plain = next(kernel for kernel in found["kernels"] if kernel["symbol"] == "plain")
    assert pick(plain["parameters"], "offset", "bytes") == [(0, 8), (8, 4), (12, 1), (16, 8)]


def test_a_directory_of_bare_files_as_in_tritons_cache(inspect, tmp_path):
    for number, name in enumerate(["abi7-sm_90a.cubin", "abi8-sm_100a.cubin", "abi8-sm_100f.cubin", "kernels.ptx"]):
        folder = tmp_path / "cache" / str(number)
        folder.mkdir(parents=True)
        shutil.copy(FILES / name, folder / f"add{Path(name).suffix}")
        (folder / "add.json").write_text("{}")
        os.mkfifo(folder / "pipe")
    assert pick(inspect("cache/")["images"], "member", "arch") == [
        ("0/add.cubin", "sm_90a"),
        ("1/add.cubin", "sm_100a"),
        ("2/add.cubin", "sm_100f"),
        ("3/add.ptx", "sm_80"),
    ]


def test_a_file_large_enough_for_threads_keeps_its_order(inspect, tmp_path):
    (tmp_path / "many.fatbin").write_bytes((FILES / "zstd.fatbin").read_bytes() * 400)
    once, many = (inspect(path)["kernels"] for path in (FILES / "zstd.fatbin", "many.fatbin"))
    assert pick(many, "name", "arch", "registers") == 400 * pick(once, "name", "arch", "registers")


def test_filters(inspect, run):
    assert pick(inspect(ARCHIVE, "--arch", "80,sm_90", "--name", "*TILED<*")["kernels"], "arch", "name") == [
        ("sm_80", TILED),
        ("sm_90a", TILED),
    ]
    assert inspect(ARCHIVE, "--sort", "stack")["kernels"][2]["stack_bytes"] == 400
    for flags, complaint in [
        ("--arch=sm_80a", "has no code for sm_80a"),
        ("--name=gemm", "no kernel that matches gemm"),
    ]:
        assert complaint in run("inspect", ARCHIVE, flags, status=1).stderr
    assert "--arch needs architectures" in run("inspect", ARCHIVE, "--arch=90,", status=2).stderr


def test_symbols_notes_and_attributes(inspect):
    found = inspect(FILES / "abi8-sm_100f.cubin", "--symbols", "--attributes", "--name", "tiled")
    (image,), (kernel,) = found["images"], found["kernels"]
    assert (image["notes"][0]["tool"], image["virtual_arch"], image["toolkit"]) == ("ptxas", "compute_80", "13.0")
    symbols = pick([symbol for symbol in image["symbols"] if symbol["bytes"]], "name", "type", "bytes")
    assert {("table", "object", 256), (kernel["symbol"], "kernel", kernel["code_bytes"])} <= set(symbols)
    assert {"code": 5, "name": "MAX_THREADS", "format": 4, "values": [128, 1, 1]} in kernel["attributes"]


def test_occupancy(inspect):
    def occupancy(*flags):
        found = inspect(FILES / "abi7-sm_80.cubin", "--name", "tiled", *flags)["kernels"][0]["occupancy"]
        return found["blocks_per_sm"], found.get("limiter") or found["obstacle"]

    assert occupancy() == (16, "warps")
    assert occupancy("--block", "64", "--gpu", "A10") == (11, "shared_memory")
    assert occupancy("--block", "256") == (0, "block size")
    assert occupancy("--shared", "160K") == (0, "shared memory")


def test_whether_it_runs(inspect, run, tmp_path):
    assert inspect(ARCHIVE, "--gpu", "RTX 4090")["gpu"]["runs"] == "native"
    assert pick([inspect(ARCHIVE, "--gpu", "12.0")["gpu"]], "runs", "jit", "ptx_version") == [("jit", 3, "8.7")]
    assert inspect(ARCHIVE, "--gpu", "H100", "--arch", "sm_80", "--kind", "cubin")["gpu"]["runs"] == "native"
    assert "it does not run" in run("inspect", ARCHIVE, "--gpu", "T4", status=1).stdout
    (tmp_path / "both").mkdir()
    for path in (BEFORE, FILES / "abi7-sm_80.cubin"):
        shutil.copy(path, tmp_path / "both")
    gpu = inspect("both", "--gpu", "H100")["gpu"]
    assert (gpu["runs"], gpu["native"], TILED in pick(gpu["missing"], "name")) == ("partly", 6, True)


def test_extraction_gives_the_compilers_own_bytes_and_overwrites_nothing(run, inspect, tmp_path):
    paths = [tmp_path / line for line in run("inspect", ARCHIVE, "--extract", "out/new").stdout.splitlines()]
    originals = ["abi7-sm_80.cubin", "abi7-sm_90a.cubin", "abi8-sm_100f.cubin"]
    ptx = paths.pop(1)
    assert [path.read_bytes() for path in paths] == [(FILES / name).read_bytes() for name in originals]
    assert ".entry plain" in ptx.read_text() and "\0" not in ptx.read_text()
    assert inspect(ARCHIVE, "--extract", "out/new", "--kind", "ptx")["files"] == ["out/new/kernels.1.sm_80.ptx"]
    ptx.write_text("edited")
    assert "exists with other contents" in run("inspect", ARCHIVE, "--extract", "out/new", status=1).stderr
    assert ptx.read_text() == "edited"


def test_the_page(run):
    rows = [line.split() for line in run("inspect", AFTER, "--block", "1024", env={"COLUMNS": 120}).stdout.splitlines()]
    heading = next(row for row in rows if "regs" in row)
    squeezed = dict(zip(heading, next(row for row in rows if "squeezed" in " ".join(row)), strict=True))
    assert pick([squeezed], "regs", "spills", "stack", "bound", "occupancy") == [("32", "10", "24", "1024", "100%")]
    page = run("inspect", ARCHIVE, "--images", "--symbols", "--attributes", env={"COLUMNS": 60}).stdout
    assert "at most 128 threads, 3 barriers" in page and "CUDA 12.8, from compute_80, ABI 7" in page
    assert max(map(len, page.splitlines()[1:])) <= 60


def test_what_is_no_cuda_binary(run, tmp_path):
    (tmp_path / "empty").touch()
    for path, complaint in [
        ("/bin/sh", "has no device code"),
        ("empty", "is not a CUDA binary"),
        ("/dev/null", "is a pipe or a device"),
        ("absent", "No such file"),
    ]:
        assert complaint in run("inspect", path, status=1).stderr


def test_a_damaged_image_leaves_the_others_listed(run, tmp_path):
    (tmp_path / "hurt.fatbin").write_bytes(
        (FILES / "zstd.fatbin").read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops", 1)
    )
    done = run("inspect", "hurt.fatbin", "--json", status=1)
    assert "hurt.1.sm_90a.cubin in hurt.fatbin is damaged" in done.stderr
    found = json.loads(done.stdout)
    assert (found["complete"], set(pick(found["kernels"], "arch"))) == (False, {"sm_100f"})
    assert "is damaged" in run("check", "hurt.fatbin", "--baseline", FILES / "zstd.fatbin", status=1).stderr


def failures(done):
    checks = json.loads(done.stdout)["checks"]
    return [
        (row.get("kernel"), row["measure"], row.get("reference"), row.get("value"))
        for row in checks
        if not row["passed"]
    ]


def test_check_names_registers_and_spills_and_says_what_it_could_not_see(run, tmp_path):
    flags = ["--json", "--junit", "out.xml", "--markdown", "out.md"]
    done = run("check", AFTER, "--baseline", BEFORE, *flags, status=1, env=NO_NVDISASM)
    assert failures(done) == [
        ("hungry(float*, int)", "registers", 10, 30),
        ("squeezed(float*)", "spills", 0, 10),
        ("squeezed(float*)", "stack_bytes", 0, 24),
    ]
    assert "vector loads and stores are not compared" in done.stderr and "pip install" in done.stderr
    junit = ElementTree.parse(tmp_path / "out.xml")
    assert (len(junit.findall(".//failure")), len(junit.findall(".//skipped"))) == (3, 1)
    assert "| **failed** | registers of kernel hungry" in (tmp_path / "out.md").read_text()
    tolerant = run("check", AFTER, "--baseline", BEFORE, "--name", "hungry", "--tolerance", "200%", env=NO_NVDISASM)
    assert "with 1 skipped" in tolerant.stdout
    same = run("check", AFTER, "--baseline", AFTER, env=NO_NVDISASM)
    assert same.stdout.startswith("Passed: all") and not same.stderr


def test_a_lost_vector_load_fails_but_less_work_does_not(run, without_sanitizers):
    tool = cuobjdump.find() and Path(cuobjdump.find()).with_name("nvdisasm")
    if not (tool and tool.exists()):
        pytest.skip("needs nvdisasm")
    done = run("check", AFTER, "--baseline", BEFORE, "--json", status=1, env={"NVDISASM": tool})
    assert failures(done)[3:] == [("sum", "vector_loads", 1, 0)]
    assert "128-bit global loads fell from 1 to 0, and narrower ones rose from 0 to 4" in done.stdout


def module(body, name="copy", function=""):
    """PTX, which ptxas compiles in a moment. `body` may use the address %a, and %f0 to %f3."""
    kind = ".func" if function else ".entry"
    return f""".version 8.0\n.target sm_80\n.address_size 64
        .visible {kind} {name}(.param .u64 p) {{
            .reg .u64 %a; .reg .f32 %f<4>;
            ld.param.u64 %a, [p]; {body} ret;
        }}
        {function}"""


WIDE = "ld.volatile.global.v4.f32 {%f0,%f1,%f2,%f3}, [%a]; st.global.v4.f32 [%a+32], {%f3,%f2,%f1,%f0};"
NARROW = "ld.volatile.global.f32 %f0, [%a+16]; st.global.f32 [%a+64], %f0;"


def test_a_device_function_that_keeps_only_its_scalar_path_fails(run, nvcc, tmp_path):
    tool = cuobjdump.find() and Path(cuobjdump.find()).with_name("nvdisasm")
    if not (tool and tool.exists()):
        pytest.skip("needs nvdisasm")
    for name, body in [("a", WIDE + NARROW), ("b", NARROW)]:
        (tmp_path / f"{name}.ptx").write_text(module(body, function=".visible .entry idle() { ret; }"))
        nvcc("-cubin", "-rdc=true", "-arch=sm_80", f"{name}.ptx")
    done = run("check", "b.cubin", "--baseline", "a.cubin", "--json", status=1, env={"NVDISASM": tool})
    assert failures(done) == [("copy", "vector_loads", 1, 0), ("copy", "vector_stores", 1, 0)]
    assert "1 in both builds" in done.stdout


def test_kernels_that_the_linker_dropped_need_no_jit(nvcc, inspect, tmp_path):
    (tmp_path / "used.ptx").write_text(module(NARROW, "used"))
    (tmp_path / "both.ptx").write_text(module(NARROW, "used") + "\n.visible .entry unused() { ret; }")
    nvcc("-fatbin", "-gencode=arch=compute_80,code=sm_80", "used.ptx")
    nvcc("-fatbin", "-arch=sm_80", "both.ptx")
    source = '.section __nv_relfatbin, "a"\n.incbin "both.fatbin"\n.section .nv_fatbin, "a"\n.incbin "used.fatbin"\n'
    subprocess.run(["as", "-o", "app"], input=source, text=True, check=True, cwd=tmp_path)
    answers = [inspect("app", "--gpu", gpu)["gpu"] for gpu in ("A100", "H100")]
    assert pick(answers, "runs", "native", "jit") == [("native", 1, 0), ("jit", 0, 1)]


def thin_archive(path, *members):
    subprocess.run(["ar", "rcST", path, *members], check=True)
    return path


def test_a_thin_archive_is_read_from_where_it_lies(inspect, run, tmp_path):
    (tmp_path / "lib").mkdir()
    member = Path(shutil.copy(BEFORE, tmp_path / "near.cubin"))
    subprocess.run(["ar", "rcST", "lib/thin.a", member.name, AFTER], check=True, cwd=tmp_path)
    found = inspect("lib/thin.a")
    assert (pick(found["images"], "member"), len(found["kernels"])) == (["../near.cubin", str(AFTER)], 12)
    member.unlink()
    assert "near.cubin, a part of lib/thin.a" in run("inspect", "lib/thin.a", status=1).stderr


def test_kernels_of_one_name_are_not_held_to_each_other(run, tmp_path):
    before, after = thin_archive(tmp_path / "a.a", BEFORE, AFTER), thin_archive(tmp_path / "b.a", AFTER, BEFORE)
    assert "12 in both builds" in run("check", after, "--baseline", before, env=NO_NVDISASM).stdout


def test_a_kernel_that_changes_or_loses_its_target_is_still_held(run, tmp_path):
    (row,) = json.loads(
        run(
            "diff",
            FILES / "abi8-sm_100a.cubin",
            FILES / "abi8-sm_100f.cubin",
            "--name=tiled",
            "--json",
            env=NO_NVDISASM,
        ).stdout
    )["kernels"]
    assert {"a", "b"} <= set(row)
    before = FILES / "abi7-sm_80.cubin"
    (tmp_path / "renamed.cubin").write_bytes(before.read_bytes().replace(b"plain", b"other"))
    run("check", "renamed.cubin", "--baseline", before)
    after = thin_archive(tmp_path / "after.a", tmp_path / "renamed.cubin", FILES / "kernels.ptx")
    done = run("check", after, "--baseline", before, status=1)
    assert "kernel plain on sm_80: this build has it only as PTX" in done.stdout


def test_diff(run):
    kernels = json.loads(run("diff", BEFORE, AFTER, "--json", env=NO_NVDISASM).stdout)["kernels"]
    verdicts = {kernel["name"].split("(")[0]: kernel["verdict"] for kernel in kernels}
    assert list(verdicts) == ["hungry", "squeezed", "lighter", "sum", "added", "removed", "steady"]
    assert list(verdicts.values()) == ["worse", "worse", "changed", "changed", "new", "gone", "same"]
    assert "vector_loads" not in kernels[0]["a"] and kernels[0]["b"]["registers"] == 30
    page = run("diff", BEFORE, AFTER, env=NO_NVDISASM).stdout
    assert "registers rose from 10 to 30" in page and "steady" not in page


def test_check_passes_nothing_that_it_did_not_compare(run):
    lost = run("check", FILES / "zstd.fatbin", "--baseline", ARCHIVE, status=1)
    assert "kernels on sm_80: the baseline has some and this build has none" in lost.stdout
    run("check", FILES / "zstd.fatbin", "--baseline", ARCHIVE, "--arch", "sm_90")
    assert "0 in both builds" in run("check", ARCHIVE, "--baseline", BEFORE, status=1).stdout
    assert "no compiled kernel" in run("diff", FILES / "kernels.ptx", BEFORE, status=1).stderr
    assert "binaries have no steps" in run("diff", BEFORE, AFTER, "--scope", "step", status=2).stderr
    assert "are for recordings" in run("check", AFTER, "--budgets", "budgets.conf", status=2).stderr
