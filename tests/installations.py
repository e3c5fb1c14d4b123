"""Installs warptape in each of the ways that a user can, away from the checkout and with no CUDA toolkit in sight."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_S = 600
# With these, CMake finds none of the system's libraries.
SYSTEM_FOLDERS = ";".join(
    f"{usr}/{folder}"
    for usr in ("", "/usr", "/usr/local")
    for folder in ("include", "lib", "lib64", *(f"{top}/{os.uname().machine}-linux-gnu" for top in ("include", "lib")))
)


@dataclass
class Installation:
    command: Path
    libraries: Path
    python: Path
    site: Path  # the folder that holds the package
    env: dict  # what its Python needs


def environment(**changes):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "CUDA", "LD_", "MAKE", "WARPTAPE_"))}
    env["PATH"] = ":".join(folder for folder in env["PATH"].split(":") if "cuda" not in folder)
    return env | {"CUDA_HOME": "/nonexistent"} | {key: str(value) for key, value in changes.items()}


def run(*command, cwd=None, succeeds=True, **variables):
    """Gives all that the command printed."""
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": TIMEOUT_S, "cwd": cwd}
    done = subprocess.run([str(word) for word in command], env=environment(**variables), **how)
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def _copy_sources(folder):
    """The working tree, with its uncommitted changes."""
    unwanted = shutil.ignore_patterns(".git", ".deps", ".*_cache", "__pycache__")
    products = [path.name for path in ROOT.iterdir() if (path / "CMakeCache.txt").exists()]
    products += ["dist", "shared"]

    def ignore(parent, names):
        return unwanted(parent, names) | set(products if Path(parent) == ROOT else [])

    return shutil.copytree(ROOT, folder / "sources", ignore=ignore, symlinks=True)


def _files(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def _pip(folder, what, *options, **variables):
    """Installs into a new virtual environment. Gives that, and pip's output."""
    venv = folder / "env"
    run(sys.executable, "-m", "venv", venv)
    log = run(venv / "bin/pip", "install", "--verbose", *options, what, cwd=folder, **variables)
    (site,) = venv.glob("lib/python3*/site-packages")
    return Installation(venv / "bin/warptape", site / "warptape/lib", venv / "bin/python", site, {}), log


def _pip_build(folder, what, *options, **variables):
    # Unoptimized, it builds three times as fast. The release wheel is built as a user's would be.
    fast = "--config-settings=cmake.define.CMAKE_C_FLAGS_RELEASE=-O0"
    installation, log = _pip(folder, what, fast, *options, CMAKE_BUILD_PARALLEL_LEVEL=os.cpu_count(), **variables)
    (headers,) = (line for line in log.splitlines() if "NVIDIA's headers:" in line)
    assert "pip-build-env" in headers
    return installation, log


def prefix(folder, build):
    run("cmake", "--install", build, "--prefix", folder / "first")
    moved = (folder / "first").rename(folder / "moved")
    (library,) = moved.rglob("libwarptape.so")
    site = library.parent / "warptape/python"
    return Installation(moved / "bin/warptape", library.parent, Path(sys.executable), site, {"PYTHONPATH": site})


def checkout(folder, build):
    """A clone, as pip also makes of a git address, on a machine that lacks Ninja and the libraries."""
    origin, sources = _copy_sources(folder), folder / "clone"
    run("git", "init", "--quiet", cwd=origin)
    run("git", "add", "--all", cwd=origin)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run("git", *author, "commit", "--quiet", "--message=All", cwd=origin)
    run("git", "clone", "--quiet", origin, sources)
    shutil.rmtree(origin)
    before = _files(sources)
    fetches = bool(shutil.which("apt-get"))
    hiding = [f"--config-settings=cmake.define.CMAKE_IGNORE_PATH={SYSTEM_FOLDERS}"] if fetches else []
    installation, log = _pip_build(folder, sources, *hiding, CMAKE_GENERATOR="Unix Makefiles")
    assert ("fetching libyajl-dev" in log) == fetches
    assert _files(sources) == before
    shutil.rmtree(sources)
    return installation


def sdist(folder, build):
    sources, tools = _copy_sources(folder), folder / "tools"
    run(sys.executable, "-m", "pip", "install", "--target", tools, "build")
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, sources, cwd=folder, PYTHONPATH=tools)
    shutil.rmtree(sources)
    return _pip_build(folder, *folder.glob("*.tar.gz"))[0]


def given_wheel():
    path = os.environ.get("WARPTAPE_TEST_WHEEL")
    return ROOT / path if path else None


def wheel(folder, build):
    """`make wheel` builds it from the sdist."""
    return _pip(folder, given_wheel(), "--no-index")[0]


def target(folder):
    """The given wheel, for a Python that has other packages, which it leaves alone."""
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", folder, given_wheel())
    return Installation(
        folder / "bin/warptape", folder / "warptape/lib", Path(sys.executable), folder, {"PYTHONPATH": folder}
    )
