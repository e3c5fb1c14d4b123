"""Drives Chromium through its DevTools pipe, and runs `warptape view`."""

import base64
import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import time
import urllib.parse
import urllib.request

PATIENCE_S = 60
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # which cannot start as root or in a container; it sees only our own pages
    "--no-zygote",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Viewer:
    """A running `warptape view`."""

    def __init__(self, warptape, *arguments, env=None):
        command = [warptape, "view", *arguments]
        desktop = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
        quiet = {name: value for name, value in os.environ.items() if name not in desktop}
        quiet["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"  # see Recorder.environment
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=quiet | (env or {})
        )
        self.link = self.process.stdout.readline().strip()
        if not self.link:
            raise RuntimeError(f"warptape view ended: {self.process.communicate()[1]}")

        self.port = urllib.parse.urlsplit(self.link).port

    def ask(self, question, **parameters):
        with _DIRECT.open(
            f"{self.link}{question}?{urllib.parse.urlencode(parameters)}", timeout=PATIENCE_S
        ) as response:
            return json.load(response)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.errors = self.process.communicate(timeout=PATIENCE_S)[1]
        assert self.process.returncode == 0, self.errors


class Browser:
    """One tab. `complaints` gathers its exceptions and console errors, and `requests` the addresses it asked for."""

    def __init__(self, program, profile, width=1400, height=860, scale=1):
        (commands, self._commands), (self._replies, replies) = os.pipe(), os.pipe()

        def place_pipes():
            for target, source in zip(
                (3, 4), [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5) for fd in (commands, replies)], strict=True
            ):
                os.dup2(source, target)

        self._process = subprocess.Popen(
            [program, *FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=place_pipes,
            close_fds=False,
            start_new_session=True,
        )
        os.close(commands)
        os.close(replies)
        self._unread, self._number, self._session = b"", 0, None
        self.complaints, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._commands)
        os.close(self._replies)

    def pids(self):
        """Of all its processes."""
        found = []
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with contextlib.suppress(OSError):
                found += [pid] if os.getsid(pid) == self._process.pid else []
        return found

    def _receive(self):
        while b"\0" not in self._unread:
            ready = select.select([self._replies], [], [], PATIENCE_S)[0]
            if not ready or not (data := os.read(self._replies, 1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self._unread += data
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        method, parameters = message.get("method"), message.get("params")
        if method == "Runtime.exceptionThrown":
            self.complaints.append(parameters["exceptionDetails"].get("exception", {}).get("description"))
        elif method == "Log.entryAdded" and parameters["entry"]["level"] == "error":
            self.complaints.append(parameters["entry"]["text"])
        elif method == "Network.requestWillBeSent":
            self.requests.append(parameters["request"]["url"])
        return message

    def call(self, method, **parameters):
        self._number += 1
        message = {"id": self._number, "method": method, "params": parameters}
        os.write(
            self._commands,
            json.dumps(message | ({"sessionId": self._session} if self._session else {})).encode() + b"\0",
        )
        while (reply := self._receive()).get("id") != self._number:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def value(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def until(self, expression):
        limit = time.monotonic() + PATIENCE_S
        while not (value := self.value(expression)):
            problem = self.value("document.querySelector('.problem')?.textContent")
            if self.complaints or problem or time.monotonic() > limit:
                raise TimeoutError(f"never {expression}: {problem or self.complaints}")
            time.sleep(0.01)
        return value

    def visit(self, address):
        self.value("window.left = true")
        self.call("Page.navigate", url="about:blank")
        self.complaints.clear()
        self.requests.clear()
        self.call("Page.navigate", url=address)

    def open(self, address):
        """Returns once the whole recording has been read."""
        self.visit(address)
        self.until("!window.left && document.documentElement?.dataset.ready")

    def drawn(self):
        """Waits for the timeline to come to rest, and says how sharp it is."""
        return self.until(
            "(state => state !== 'pending' && state)(document.querySelector('.stage canvas')?.dataset.picture)"
        )

    def text(self, selector="main"):
        return self.value(f"document.querySelector({json.dumps(selector)})?.innerText")

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0), **text
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def go(self, number):
        """To a view, by its key."""
        self.press(str(number))
        self.until(f"document.querySelector('nav a:nth-child({number})').ariaCurrent === 'page'")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def drag(self, start, end):
        for kind, point in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.mouse(kind, *point, button="left", buttons=1, clickCount=1)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
