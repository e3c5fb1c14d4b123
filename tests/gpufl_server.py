"""A server of gpufl's protocol that only remembers what it was sent, and a client that sends as gpufl's do."""

import gzip
import http.client
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import PATIENCE_S


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    status: int = 200

    @property
    def records(self):
        if self.path.endswith("/events/stream"):
            return [json.loads(line) for line in gzip.decompress(self.body).splitlines()]
        return [json.loads(json.loads(self.body)["data"])]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        request.status, answer = self.server.answer(request)
        self.server.requests.append(request)
        text = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(request.status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    """`config` is its answer to any request for one. Uploads get the statuses of `refusals` in turn, and then 200.
    `receipt` is added to its answer to a file."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals, self.config, self.versions = [], [], {}, ["1"]
        self.receipt = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        if request.method == "GET":
            return 200, {"supported": self.versions} if request.path.endswith("/info/version") else self.config
        if request.path.endswith("/session-complete"):
            return 404, {}
        if self.refusals and (status := self.refusals.pop(0)) != 200:
            return status, {"error": "Refused", "message": "as told"}
        if request.path.endswith("/events/stream"):
            return 202, {"accepted_for_processing": True, "spool_id": f"spool-{len(self.requests)}"} | self.receipt
        return 200, {"status": "success", "session_url": f"{self.url}/sessions/1"}

    def taken(self):
        """The uploads that it has accepted since the last call."""
        requests, self.requests = self.requests, []
        return [request for request in requests if request.method == "POST" and request.status < 300]


class Client:
    def __init__(self, url, key=None):
        self.address, self.key = urlsplit(url).netloc, key

    def send(self, route, body=None, headers=None):
        """Gives the status and the reply."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        bearer = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        connection.request("GET" if body is None else "POST", f"/api/v1/{route}", body, bearer | (headers or {}))
        reply = connection.getresponse()
        answer = json.loads(reply.read())
        connection.close()
        return reply.status, answer

    def record(self, line):
        envelope = {"data": line, "agentSendingTime": 1780000000000, "hostname": "node1", "ipAddr": "192.0.2.5"}
        return self.send(f"events/{json.loads(line)['type']}", json.dumps(envelope))

    def file(self, session, body):
        headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
        return self.send("events/stream", body, headers | {"X-GpuFlight-Session-Id": session})
