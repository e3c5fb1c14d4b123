"""The public interface as lines of text. tests/released/interface.txt lists those that must last.

`interface.py BUILD [SOURCE]` appends what that build and its source tree have and the list lacks. It removes nothing.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import interface_headers

ROOT = Path(__file__).resolve().parent.parent
LIST = ROOT / "tests/released/interface.txt"

# What prints JSON without a GPU or a server. Paths are in this tree, whichever build is asked.
WATCHED, PIPELINE = "tests/released/watched-tape", "examples/pipeline-tape"
HEALTHY, SLOW = "tests/recorded/findings-torch-healthy", "tests/recorded/findings-torch-needless_sync"
PROFILED, FIXED = "tests/recorded/profile-planted", "tests/recorded/profile-fixed"
BEFORE, AFTER = "tests/binaries/before.cubin", "tests/binaries/after.cubin"
JSON_COMMANDS = [
    *(("report", tape) for tape in (WATCHED, PIPELINE, SLOW, PROFILED)),
    *(("last", tape) for tape in (WATCHED, PIPELINE)),
    *(("diff", *pair) for pair in ((HEALTHY, SLOW), (PROFILED, FIXED), (BEFORE, AFTER))),
    *(("check", new, "--baseline", old) for old, new in ((HEALTHY, SLOW), (BEFORE, AFTER))),
    ("inspect", "tests/binaries/zstd.fatbin", "--gpu", "H100", "--block", "256"),
    ("inspect", "tests/sass/nvdisasm.txt", "--sass", "--mix"),
]


def output(*command, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("WARPTAPE_", "GPUFL_"))}
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment | variables, timeout=120)
    assert not (check and done.returncode), f"{command}: {done.stderr}"
    return done.stdout


def words_in(help_text):
    """Commands, verbs, questions and formats."""
    return re.findall(r"^  ([a-z]+)  ", help_text, re.M)


def flags_in(help_text):
    """Each flag's letter, name and placeholder. The first and last may be empty."""
    return re.findall(r"^ +(?:(-\w), )?(--?[a-z][\w-]*)(?: (\S+))?", help_text, re.M)


def helps(build):
    program = build / "warptape"
    return {command: output(program, command, "--help") for command in words_in(output(program, "--help"))}


def command_line(build):
    for command, text in helps(build).items():
        yield f"command {command}"
        yield from (f"command {command} {word}" for word in words_in(text))
        prefix = re.search(r"Each option is also a variable\W+max-size is (\w+)MAX_SIZE", text)
        for letter, name, value in flags_in(text):
            yield from (f"flag {command} {flag}" for flag in (letter, name) if flag)
            yield from (f"flag {command} {name}={choice}" for choice in value.split("|") if "|" in value)
            if prefix and name.startswith("--") and name != "--help":
                yield f"variable {prefix[1]}{name[2:].upper().replace('-', '_')}"


def symbols(build):
    for library in {path.name: path for path in build.glob("**/libwarptape*.so")}.values():
        for line in output("nm", "--dynamic", "--defined-only", "--format=posix", library).splitlines():
            yield f"symbol {library.name} {line.split()[0]}"


def key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in ("metrics", "opcodes", "stalls"):  # their keys are NVIDIA's names, and a fixture's data
                yield from key_paths(item, f"{path}.{key}")


def printed_keys(build):
    for command in JSON_COMMANDS:
        # Some keys say that nvdisasm is missing, so it is hidden on every machine.
        printed = output(build / "warptape", *command, "--json", check=False, NVDISASM="/no/such/program")
        yield from (f"json {command[0]} {path}" for path in key_paths(json.loads(printed or "null")))


def python_names(build, source):
    yield from output(sys.executable, ROOT / "tests/interface_python.py", PYTHONPATH=build / "python").splitlines()
    plugin = (source / "python/pytest_warptape.py").read_text()
    yield from (f"pytest {name}" for name in re.findall(r'(?:"|^def )(--warptape[\w-]+|warptape_\w+)', plugin, re.M))
    launcher = (source / "python/warptape/__main__.py").read_text()
    yield from (f"flag python-m {name}" for name in re.findall(r'"(--[\w-]+)"', launcher))


def read_all(source, *patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in sorted(source.glob(pattern)))


def routes(source):
    fleet = read_all(source, "src/fleet/*.[ch]", "src/warehouse/*.[ch]")
    macros = dict(re.findall(r'^#define (\w+) "(.*)"', fleet, re.M))
    for method, parts in re.findall(r'\{"([A-Z]+)",\s+([^,]+),\s+WT_ACCESS_', fleet):
        path = "".join(text or macros[name] for text, name in re.findall(r'"(.+?)"|(\w+)', parts))
        yield f"route serve {method} {path}"
    monitor = read_all(source, "src/monitor/*.c")
    yield from (f"route monitor GET {path}" for path in re.findall(r'request->path, "(/.*?)"', monitor))


def named_in_source(source, loosely):
    """Variables that no flag stands for, and the keys of JSON that only a GPU, a job or a server would bring out."""
    code = read_all(source, "src/**/*.[ch]", "python/**/*.py")
    yield from (f"variable {name}" for name in re.findall(r'"((?:WARPTAPE|GPUFL)_\w*[A-Z])"', code))
    # The viewer's JSON is for its own page.
    writers = "\n".join(path.read_text() for path in source.glob("src/**/*.c") if path.parent.name != "view")
    pattern = r'"(\w+)"' if loosely else r'\bwt_json_(?!tokens)\w+\([^,()]+,\s+"(\w+)"'
    yield from (f"key {key}" for key in re.findall(pattern, writers))


def gather(build, source=ROOT, loosely=False):
    """`loosely` takes any text in the source for a key, so that one which moves into a table is still found."""
    return {
        *symbols(build),
        *interface_headers.names(source / "include/warptape"),
        *command_line(build),
        *routes(source),
        *python_names(build, source),
        *printed_keys(build),
        *named_in_source(source, loosely),
    }


def promised():
    return [line for line in LIST.read_text().splitlines() if line and not line.startswith("#")]


def append(build, source=ROOT):
    added = sorted(gather(build, source) - set(promised()))
    if added:
        commit = output("git", "-C", source, "rev-parse", "--short", "HEAD").strip()
        with LIST.open("a") as out:
            print(f"\n# As of {commit}", *added, sep="\n", file=out)
    print(f"{LIST.relative_to(ROOT)}: {len(added)} lines added")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    append(*(Path(argument).resolve() for argument in sys.argv[1:]))
