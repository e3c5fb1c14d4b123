"""A collector on loopback, and a front for it that can speak TLS and misbehave."""

import contextlib
import http.client
import http.server
import json
import os
import signal
import socket
import ssl
import stat
import subprocess
import threading
import time
from pathlib import Path

from harness import PATIENCE_S, until


def files(path):
    """The bytes of each file under a folder, in which a running process may be deleting and renaming."""
    found = {}
    for folder, _, names in os.walk(path):
        for file in (Path(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG(file.stat().st_mode):
                    found[file] = file.read_bytes()
    return found


def segments(path):
    """The bytes of each segment of a recording, or of all runs of a data directory, by stream and name."""
    return {f"{file.parent.name}/{file.name}": data for file, data in files(path).items() if file.suffix == ".wts"}


def assert_ran_unconfigured(run, word):
    """For a job that was `env`, and whose remote configuration was of no use."""
    assert run.returncode == 0 and word in run.stderr and "\x1b" not in run.stderr
    assert "WARPTAPE_TELEMETRY=100000000ns" in run.stdout.splitlines() and "config_name" not in run.launcher.labels
    assert "config" in [note["topic"] for note in run.notes]


class Collector:
    """`warptape serve`. Its port stays reserved while it is down, so that it can come back at the same address."""

    def __init__(self, record, *options):
        self.record, self.options, self.data = record, options, record.folder / "data"
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.url, self.runs = f"http://127.0.0.1:{self.port}", self.data / "runs"
        self.run = None

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._reservation.close()
        if self.run and not failure:
            self.run.process.send_signal(signal.SIGTERM)
            assert self.run.process.wait(PATIENCE_S) == 0, self.run.stderr

    def start(self, env=None):
        command = (self.record.program, "serve", self.data, "--port", self.port, *self.options)
        run = self.run = self.record.spawn(*command, env=env)
        until(lambda: run.stdout or run.process.poll() is not None, "the collector")
        assert run.stdout == f"{self.url}\n", run.stderr
        return self

    def kill(self):
        self.run.process.kill()
        self.run.process.wait()
        self.run = None

    def new_key(self, kind):
        return self.record.warptape("serve", self.data, "--new-key", kind).stdout.strip()

    def ask(self, path, method="GET", body=None, key=None, **headers):
        """The status and the body, which is parsed if it is JSON."""
        if key:
            headers["Authorization"] = f"Bearer {key}"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): text for name, text in headers.items()})
            reply = connection.getresponse()
            text = reply.read().decode()
            return reply.status, json.loads(text) if reply.getheader("Content-Type") == "application/json" else text

    def push(self, path, *flags, url=None, env=None):
        done = self.record.warptape("push", path, url or self.url, "--json", *flags, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def report(self, name):
        done = self.record.warptape("report", "--json", self.runs / name)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def relay(self):
        front = self.server.front
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        front.times.append(time.monotonic())
        step = front.script.pop(0) if front.script else "pass"
        status, reply = step if isinstance(step, tuple) else (step, {})
        if step in ("pass", "drop"):
            path = self.path.removeprefix("/behind")
            status, reply = front.collector.ask(path, self.command, body, **dict(self.headers))
        if step == "drop":
            self.close_connection = True
            return
        text = json.dumps(reply).encode()
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = relay


@contextlib.contextmanager
def tls_front(collector, folder):
    """Serves the collector over HTTPS, under a path. Each entry of `script` decides one request: a status, or one
    with a body, is the answer, "pass" relays it, and "drop" relays it and loses the reply. `times` says when each came.
    """
    certificate, secret = folder / "front.pem", folder / "front.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=front"
    extra = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", secret, "-out", certificate]
    if not certificate.exists():
        subprocess.run([*command.split(), *extra], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, secret)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.front, server.collector, server.script, server.times = server, collector, [], []
        server.url, server.certificate = f"https://127.0.0.1:{server.server_port}/behind/", certificate
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
