"""The README, the guides and the examples of the reference pages and of --help, whose commands are really run.

What records does so on the stand-ins. Where a guide shows output, a recording from a real GPU then takes its place.
"""

import json
import re
import urllib.request
import xml.etree.ElementTree as ET

import interface
import pytest
from harness import PATIENCE_S, kill, until
from manual import FENCED, PAGES, ROOT, Page, Shell, anchors, commands_in, interrupt, prose
from monitors import DIRECT
from profiled import find_nvdisasm

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("package")]

PIPELINE, WATCHED, RECORDED = "examples/pipeline-tape", "tests/released/watched-tape", "tests/recorded"
BEFORE, AFTER = "tests/binaries/before.cubin", "tests/binaries/after.cubin"
FOLLOWED = [page for page in PAGES if page.name == "README.md" or page.parent.name == "guides"]
INSTALLS = "it needs a package index and minutes; `make test-install` does it"


@pytest.fixture
def shell(record, package):
    return Shell(record, package)


def get(url, key=None):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {key}"} if key else {})
    with DIRECT.open(request, timeout=PATIENCE_S) as reply:
        return reply.read().decode()


def start_job(shell, command, how, **env):
    job = shell.start(command, TRAIN=how, **env)
    pid = int(job.expect("pid"))
    until(lambda: len(list(shell.folder.glob(f"{re.search(r'-o (.+?) ', command)[1]}/*/*.wts"))) >= 2, "its stream")
    return job, pid


def end_job(job):
    job.process.stdin.close()
    assert job.process.wait(PATIENCE_S) == 0, job.stderr


def view(page):
    viewer, url = page.shell.serve(page.take("warptape view"))
    assert "<title>" in get(url)
    interrupt(viewer)


def readme(page, shell):
    page.leave("sudo apt", because="it changes the system")
    page.leave("python3 -m venv", because=INSTALLS)
    page.leave("pip install .", because=INSTALLS)
    page.run("warptape doctor", says="CUPTI")
    shell.put(PIPELINE, PIPELINE)
    page.run("warptape report", says="2,800 kernels")

    job, _ = start_job(shell, page.take("warptape watch"), "long")
    page.run("warptape ctl", says="window 1 opened")
    end_job(job)
    page.run("warptape last", says="^Exited")

    page.run("warptape record", says="32 kernels")
    page.run("warptape report", says=r"Source lines(?s:.*)driver\.py:\d+")
    view(page)
    shell.put("yesterday", shell.folder / "run")
    page.run("warptape check", says="^Passed")
    shell.run("warptape export run -o trace.json.gz")
    page.run("warptape report", says="32 kernels")

    page.run("warptape profile", says="Bottlenecks")
    collector, url = shell.serve(page.take("warptape serve"))
    assert json.loads(get(f"{url}/api/v1/runs"))["runs"] == []
    interrupt(collector)
    shell.put("libkernels.so", "tests/binaries/zstd.fatbin")
    page.run("warptape inspect", says="tiled<2048>")
    page.python(then="print(len(kernels), *set(kernels.scope))", says="^4 step\n")


def slow_step(page, shell):
    page.run("warptape record", says="32 kernels")
    shell.put("run", f"{RECORDED}/findings-torch-input_starvation")
    page.run("warptape report", says="Idle time(?s:.*)Modules(?s:.*)Operators(?s:.*)Host by line")
    page.shows()
    shell.put("run", f"{RECORDED}/findings-outlier_step")
    page.run("warptape report", says="Longest idle: 30.1 ms at 313 ms")
    page.shows()
    view(page)
    page.run("warptape record", says="32 kernels")
    page.run("warptape diff", says="kernel time")

    job, _ = start_job(shell, page.take("warptape watch"), "long")
    page.run("warptape ctl", says="window 1 closed")
    page.run("warptape report", says="Window 1 (?s:.*)spin")
    end_job(job)


def hang(page, shell):
    stuck = {"STANDIN_HANG": 1, "WARPTAPE_STALL": "500ms"}
    job, pid = start_job(shell, page.take("warptape watch"), "hang", **stuck)
    until(lambda: "has work outstanding" in job.stderr, "the stall")
    page.run("warptape last", says="^Hang\n(?s:.*)--checkpoint-every(?s:.*)suspect .* spin")
    kill(pid)
    job.process.wait(PATIENCE_S)
    page.printed = shell.run("warptape last run")
    page.resembles(
        r"^Hang Stream \d+ of process \d+ was stuck for \S+ \w+ in one of \d+ launches \(",
        r"Then the process was ended by SIGKILL\.",
        r"Stream \d+ GPU 0, no progress for \S+ \w+, \d+ of \d+ launches known to have finished",
        r"before times grid \S block scope launch finished .* suspect ",
        r"Thread \d+ \S+, in cuCtxSynchronize\w* for .* Python \w+ \(\S+\.py:\d+\)",
    )

    job, pid = start_job(shell, page.take("warptape watch"), "hang", **stuck)
    until(lambda: "has work outstanding" in job.stderr, "the stall")
    kill(pid)
    job.process.wait(PATIENCE_S)
    page.run("warptape last", says=r"stuck for .* in kernel\s+spin")

    page.run("warptape watch", says="4 processes")
    page.run("warptape last", says="^Exited")
    page.run("warptape last", says="(?i)rank 3")
    page.writes("warptape report", "hang.html", holds="was stuck for")
    page.run("warptape last", says='"verdict": ?"hang"')


def kernel(page, shell):
    page.leave("nvcc", because="it needs a CUDA toolkit, and what it compiles needs a GPU")
    page.run("warptape doctor", says="(?i)counters")
    page.run("warptape profile", says="Bottlenecks")
    shell.put("before", f"{RECORDED}/profile-planted")
    page.run("warptape report", says="Roofline")
    page.shows()
    page.run("warptape report", says="Stalls")
    page.shows()
    assert "spin" in shell.run(page.take("warptape profile").replace("strided", "spin"))
    shell.put("after", f"{RECORDED}/profile-fixed")
    page.run("warptape diff", says="faster")
    page.shows()


def ci(page, shell):
    page.run("warptape record", says="32 kernels")
    page.run("warptape record", says="32 kernels")
    shell.put("baseline", f"{RECORDED}/findings-healthy")
    shell.put("change", f"{RECORDED}/findings-needless_sync")
    page.run("warptape check", says="^Failed", status=1)
    page.shows()
    assert len(ET.parse(shell.folder / "gpu.xml").findall(".//failure")) == 1
    assert "**failed**" in (shell.folder / "summary.md").read_text()
    page.run("warptape diff", says="more +synchronizations")
    page.run("warptape report", says="keeps synchronizing")

    (shell.folder / "budgets.conf").write_text(page.take("# budgets.conf", "ini"))
    page.run("warptape check", says="^Failed: 1 of 4 checks\n +FAILED +synchronizations", status=1)
    shell.put("main/app", BEFORE)
    shell.put("build/app", AFTER)
    page.run("warptape check", says="^Failed", status=1, NVDISASM=find_nvdisasm())
    page.shows()


def fleet(page, shell):
    page.writes("warptape serve", "write.key", holds=r"\A\S{32,}\n\Z")
    page.writes("warptape serve", "read.key", holds=r"\A\S{32,}\n\Z")
    collector, url = shell.serve(page.take("warptape serve"))
    monitor, metrics = shell.serve(page.take("warptape monitor"))
    until(lambda: "warptape_gpu_up" in get(metrics), "the monitor's first sample")
    interrupt(monitor)
    assert "32 launches" in shell.run(f"{page.take('export')} && {page.take('warptape watch')}")

    def names():
        runs = json.loads(get(f"{url}/api/v1/runs", (shell.folder / "read.key").read_text().strip()))["runs"]
        return sorted(run["name"].partition("-")[0] for run in runs if run["state"] == "ended")

    until(lambda: names() == ["monitor", "train"], "both runs")
    page.run("warptape last", says="^Exited")
    page.run("warptape report", says="32 launches")
    page.run("warptape fleet kernels", says="empty(?s:.*)Covers")
    for question in ("idle", "hosts", "slower"):
        page.run(f"warptape fleet {question}", says="Covers(?s:.*)watch +1 job")
    interrupt(collector)


def gpufl(page, shell):
    page.leave("pip install", because=INSTALLS)
    page.python(says=r"1\. spin")
    page.leave("find_package", language="cmake", because="test_install.py builds such a project")
    page.run("warptape report", says="4 kernels(?s:.*)launching kernels")
    page.run("warptape report", says="4 kernels")
    page.run("warptape record", says="32 kernels")
    monitor, _ = shell.serve(page.take("GPUFL_MONITOR_LOG_DIR"))
    interrupt(monitor)
    until(lambda: list(shell.folder.glob("logs/monitor.system*")), "its log")


@pytest.mark.parametrize("path", FOLLOWED, ids=lambda path: path.stem)
def test_a_reader_can_follow(path, shell):
    """Each page has the function of its name above, which must run every block or say why it does not."""
    page = Page(shell, path)
    globals()[path.stem.lower().replace("-", "_")](page, shell)
    assert page.left == []


# Examples that are not run, by a word of theirs.
NOT_RUN = {
    "--clickhouse": "it needs ClickHouse; `make test-servers` has one",
    "metrics": "it needs NVIDIA's own CUPTI, which test_metrics.py has",
}
# The names in examples, and what the fixtures have in their place.
RENAMED = {
    "--from 30s --to 32s": "--from 700ms --to 800ms",
    "--from 30s --scope step/forward --name gemm": "--from 700ms --scope step/diffuse --name diffuse",
    "--step iteration --scope forward": "--step step --scope diffuse",
    "blocks.0": "Sequential.0",
    "--rank 3": "--pid 4944",
    "--for 2s": "--for 100ms",
    "-k attention": "-k spin",
    "attention|softmax": "strided",
    "saxpy|loops(?= )": "tiled",
    "solve.py|serve.py": "train.py",
    "/var/lib/warptape": "tape",
    "~/.config/fish/completions/": "",
}
# What an example reads: if it matches, this name is a copy of that. The first for each name holds.
INPUTS = [
    ("--kernel|inspect run", "run", f"{RECORDED}/profile-planted"),
    ("--module", "run", f"{RECORDED}/findings-torch-healthy"),
    ("--window|warptape last", "run", WATCHED),
    (r"(?<!-o) run\b", "run", PIPELINE),
    *(
        (rf" {name}(\s|$)", name, PIPELINE)
        for name in ("before", "after", "main", "warptape-monitor", "data/runs/4711")
    ),
    ("warptape fleet", "data", PIPELINE),
    ("main/app", "main/app", BEFORE),
    ("build/app", "build/app", BEFORE),
    ("inspect app", "app", "tests/binaries/zstd.fatbin"),
    ("libkernels.so", "libkernels.so", "tests/binaries/zstd.fatbin"),
    (".triton", ".triton/cache", f"{RECORDED}/profile-planted"),
    ("saved.sass", "saved.sass", "tests/sass/cuobjdump.txt"),
]
# Other files, for the examples that name them.
TRACES = ["trace.json.gz", "before.json", "after.json", "logs/rank-0.json"]
TEXTS = {"budgets.conf": "memory = 4GiB\n", "write.key": "unchecked\n"}


@pytest.fixture(scope="module")
def helps(build):
    return interface.helps(build)


def examples(blocks):
    """Each distinct `warptape ...` in these blocks of shell, up to a pipe or the next command."""
    lines = [line for block in blocks for line in commands_in(block)]
    found = (re.findall(r"(?<![\w/.=-])(?<!-u )warptape [a-z](?:'[^']*'|[^|&)])*", line) for line in lines)
    return list(dict.fromkeys(example.strip() for each in found for example in each))


def shell_blocks(pages):
    return [text for page in pages for language, text in FENCED.findall(page.read_text()) if language == "sh"]


def try_example(shell, example):
    for name, own in RENAMED.items():
        example = re.sub(name, own, example)
    for wanted, name, source in reversed(INPUTS):
        if re.search(wanted, example):
            shell.put(name, source)
    for name in TRACES:
        if name.partition("rank")[0] in example:
            shell.put("original", PIPELINE)
            shell.run(f"mkdir -p logs && warptape export original -o {name}")
    for name in filter(example.__contains__, TEXTS):
        (shell.folder / name).write_text(TEXTS[name])
    if re.search(r"warptape (ctl|last \d)", example):
        job, pid = start_job(shell, "warptape watch -o live -- python train.py", "long")
        assert shell.run(re.sub(r"(ctl|last) \d+", rf"\1 {pid}", example).replace("ctl run", "ctl live"))
        end_job(job)
    elif re.search("warptape (serve|view|monitor)(?!.*--(new-key|once))", example):
        interrupt(shell.serve(example)[0])
    else:
        shell.run(example, NVDISASM=find_nvdisasm())


@pytest.mark.parametrize("source", ["reference", "help"])
def test_examples_work(source, shell, helps):
    """Each begins with the same files, and must end with status 0."""
    if source == "help":
        blocks = [re.split(r"\nExamples?:\n", text)[1] for text in helps.values()]
    else:
        blocks = shell_blocks(page for page in PAGES if page not in FOLLOWED and page.name != "benchmark.md")
    collector, url = shell.serve("warptape serve collected")
    for example in examples(blocks):
        if not NOT_RUN.keys() & example.split():
            shell.begin_again()
            shell.collector = url
            try_example(shell, example)
    interrupt(collector)


def test_pages_name_only_commands_and_flags_that_exist(helps):
    spans = [span for page in PAGES for span in re.findall(r"`([^`]*)`", prose(page).replace("\n", " "))]
    mentions = examples(spans + shell_blocks(PAGES))
    assert len(mentions) > 100
    for mention in mentions:
        _, command, *words = mention.split(" -- ")[0].split()
        if command not in ("sender",):  # which only warptape itself runs
            known = {flag for row in interface.flags_in(helps[command]) for flag in row[:2]}
            assert {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)} <= known, mention


def test_links_resolve():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+://)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "code", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {
        ROOT / path for path in re.findall(r"\]\((docs/[^)#]+\.md)\)", prose(PAGES[0]).split("## Documentation")[1])
    }
    assert listed == set(PAGES[1:])
