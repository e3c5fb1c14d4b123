"""Starts `warptape monitor` on a free port of loopback, and reads its metrics."""

import re
import signal
import urllib.request

from harness import PATIENCE_S, until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_SERIES = re.compile(r"warptape_(\w+)(?:\{(.*)\})? (\d+(?:\.\d+)?)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    """One scrape. Names go without their `warptape_`."""

    def __init__(self, text):
        self.text, self.series = text, []
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = _SERIES.fullmatch(line).groups()
                labels = {key: re.sub(r"\\(.)", r"\1", value) for key, value in _LABEL.findall(labels or "")}
                self.series.append((name, labels, float(value)))
        assert len({(name, *labels.items()) for name, labels, _ in self.series}) == len(self.series), text

    def having(self, **wanted):
        return [each for each in self.series if all(each[1].get(key) == str(value) for key, value in wanted.items())]

    def by(self, name, label, /, **wanted):
        return {labels.get(label): value for found, labels, value in self.having(**wanted) if found == name}

    def get(self, name, /, **wanted):
        """The value of the only such series, or None."""
        values = [value for found, _, value in self.having(**wanted) if found == name]
        assert len(values) <= 1, self.text
        return values[0] if values else None


class Monitor:
    def __init__(self, record, *flags, interval="20ms", path="monitor", **how):
        """With a path or an interval of None, it is given no such flag."""
        flags = [*(["-o", path] if path else []), *(["--interval", interval] if interval else []), *flags]
        command = [record.program, "monitor", "--port", 0, "--ring-dir", record.rings, *flags]
        self.run = record.spawn(*command, path=record.folder / (path or ""), **how)

        def address():
            assert self.run.process.poll() is None, self.run.stderr
            return re.search(r"metrics are at http://(127\.0\.0\.1:\d+)/metrics\n", self.run.stderr)

        self.address = until(address, "the monitor's address")[1]

    def fetch(self, path):
        with DIRECT.open(f"http://{self.address}{path}", timeout=PATIENCE_S) as response:
            return response.read().decode()

    def scrape(self):
        return Metrics(self.fetch("/metrics"))

    def when(self, condition, what):
        """The first scrape that meets the condition."""
        return until(lambda: condition(metrics := self.scrape()) and metrics, what)

    def stop(self, number=signal.SIGTERM):
        self.run.process.send_signal(number)
        assert self.run.process.wait(PATIENCE_S) == 0, self.run.stderr
        return self.run
