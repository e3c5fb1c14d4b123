"""Reads the README and docs/, and follows a page as its reader would, on the stand-ins."""

import itertools
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

from harness import PATIENCE_S, until

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# What a reader would write. TRAIN chooses how it goes on: `long` until its stdin ends, and `hang` for ever.
TRAIN = """
import os, select, sys
import driver, warptape

def train_step():
    driver.launch("empty", 3)
    driver.spin(1)
    driver.sync()

if __name__ == "__main__":
    for _ in range(8):
        with warptape.scope("step"):
            train_step()
    print("pid", os.getpid(), flush=True)
    while os.environ.get("TRAIN") == "long" and not select.select([sys.stdin], [], [], 0.01)[0]:
        with warptape.scope("step"):
            train_step()
    if os.environ.get("TRAIN") == "hang":
        driver.launch("other", 5)
        driver.spin(1000)
        driver.launch("other", 5)
        driver.sync()
"""


def commands_in(block):
    """Each line of shell, without its comment."""
    lines = (re.sub(r"(^|\s+)# .*", "", line).strip() for line in block.replace("\\\n", "").splitlines())
    return list(filter(None, lines))


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def write_script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


class Shell:
    """Runs a page's commands in a folder that has `train.py` and `app`. They reach no server but the test's own."""

    def __init__(self, record, package):
        self.record, self.collector, self._numbers = record, None, itertools.count()
        programs = record.folder / "bin"
        programs.mkdir()
        (programs / "warptape").symlink_to(record.program)
        write_script(programs / "python", f'exec {shlex.quote(sys.executable)} "$@"')
        write_script(programs / "torchrun", 'for rank in $(seq 0 $(($2 - 1))); do RANK=$rank python "$3" & done; wait')
        self.begin_again()
        self.env = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "PYTHONPATH": f"{package}:{ROOT}/tests/programs",
            "no_proxy": "*",
            **dict.fromkeys(["COLUMNS", "BROWSER", "DISPLAY", "WAYLAND_DISPLAY"]),
        }

    def begin_again(self):
        """Goes on in a new folder, which is also the home."""
        self.folder = self.record.folder / f"folder{next(self._numbers)}"
        self.folder.mkdir()
        (self.folder / "train.py").write_text(TRAIN)
        write_script(self.folder / "app", f"exec {self.record.build}/tests/programs/play repeat 3 {{ spin 1 }} sync")

    def put(self, name, source):
        """Copies a file or a recording of this tree to that name, in place of what is there."""
        target, source = self.folder / name, ROOT / source
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)

    def local(self, command):
        """Moves every address to a port of loopback that this test has opened, or that the command chooses."""
        command = re.sub(r"--listen \S+", "--listen 127.0.0.1", command)
        command = re.sub(r" --port \d+", "", command)
        command = re.sub(r"\bwarptape (serve|monitor|view)\b", r"\g<0> --port 0", command)
        if "://" in command:
            assert self.collector, f"no server of the test's stands for the address in: {command}"
            command = re.sub(r"\w+://\S+", self.collector, command)
        assert not re.search(r"[\s=>]/", command), f"a path outside the test's folder: {command}"
        return command

    def start(self, command, **env):
        """Bash makes way for a single command, so signals reach that."""
        env = self.env | {"HOME": self.folder} | env
        return self.record.spawn("bash", "-c", self.local(command), env=env, cwd=self.folder)

    def run(self, command, status=0, **env):
        """Gives all that it printed."""
        run = self.start(command, **env)
        run.process.stdin.close()
        assert run.process.wait(PATIENCE_S) == status, f"{command}\n{run.stdout}{run.stderr}"
        return run.stdout + run.stderr

    def serve(self, command):
        """Starts a server, and gives it with the link that it printed."""
        run = self.start(command)

        def link():
            assert run.process.poll() is None, f"{command}\n{run.stderr}"
            return re.search(r"(http://127\.0\.0\.1:\d+\S*)\s", run.stdout + run.stderr)

        url = until(link, "the server's address")[1]
        if "warptape serve" in command:
            self.collector = url
        return run, url


def interrupt(run):
    run.process.send_signal(signal.SIGINT)
    assert run.process.wait(PATIENCE_S) == 0, run.stderr


class Page:
    """A page's commands and other blocks. Each method takes the next, so none can be passed over in silence."""

    def __init__(self, shell, path):
        self.shell, self.path, self.left, self.printed = shell, path, [], ""
        for language, block in FENCED.findall(path.read_text()):
            self.left += [(language, text) for text in (commands_in(block) if language == "sh" else [block])]

    def take(self, start="", language="sh"):
        assert self.left, f"{self.path.name} has no more blocks"
        found, text = self.left.pop(0)
        assert found == language and text.startswith(start), f"{self.path.name} goes on with: {text}"
        return text

    def leave(self, start, *, because, language="sh"):
        """For what cannot be run here."""
        assert because
        self.take(start, language)

    def run(self, start, says, status=0, **env):
        self.printed = self.shell.run(self.take(start), status, **env)
        assert re.search(says, self.printed), self.printed

    def writes(self, start, file, holds):
        """For a command whose result is a file."""
        self.printed = self.shell.run(self.take(start))
        assert re.search(holds, (self.shell.folder / file).read_text()), self.printed

    def python(self, says, then=""):
        (self.shell.folder / "page.py").write_text(f"from train import train_step\n{self.take('', 'python')}{then}")
        self.printed = self.shell.run("python page.py")
        assert re.search(says, self.printed), self.printed

    def shows(self):
        """The next block is what the last command printed, less what `...` stands for."""
        rest = f"\n{self.printed}"
        for part in self.take(language="").split("...\n"):
            _, found, rest = rest.partition(f"\n{part}")
            assert found, f"{self.path.name} shows\n{part}but the command prints\n{self.printed}"
            rest = f"\n{rest}"

    def resembles(self, *patterns):
        """The next block came from another job than the last command's. Both have these phrases, however wrapped."""
        for text in (self.take(language=""), self.printed):
            assert [pattern for pattern in patterns if not re.search(pattern, " ".join(text.split()))] == [], text
