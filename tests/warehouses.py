"""What the tests of the rollups start, all on loopback: a collector, a mock of ClickHouse, and real shards."""

import contextlib
import json
import socket
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from collecting import Collector
from harness import PATIENCE_S, until

PASSWORD = "s3cret/Pass@word"
CREDENTIALS = "fleet:s3cret%2FPass%40word"


class Keeper(Collector):
    """A collector, seen from its rollups. `log` is what it has said in all its lives."""

    def __init__(self, record, name="data"):
        super().__init__(record)
        self.data, self.runs, self._lives = record.folder / name, record.folder / name / "runs", []

    def serve(self, *options, env=None):
        self.options = options
        self._lives.append(self.start(env).run)

    def stop(self):
        self.run.process.terminate()
        assert self.run.process.wait(PATIENCE_S) == 0, self.log
        self.run = None

    @property
    def log(self):
        return "".join(run.stderr for run in self._lives)

    @property
    def shelved(self):
        return {path.name for path in self.data.glob("rollups/[0-9]*/*")}

    @property
    def unsent(self):
        return {path.name for path in self.data.glob("rollups/unsent/*")}


class Front(contextlib.AbstractContextManager):
    """ClickHouse's HTTP interface. `run` gives a status, a body and any headers, or None to hang up."""

    def __init__(self):
        front = self
        self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                size = int(self.headers["Content-Length"])
                if len(body := self.rfile.read(size)) < size:
                    return
                parameters = {name: value for name, (value,) in parse_qs(urlsplit(self.path).query).items()}
                front.requests.append((self.path, self.headers["X-ClickHouse-User"], self.headers["X-ClickHouse-Key"]))
                sql = parameters.pop("query", None)
                if reply := front.run(sql or body.decode(), body.decode() if sql else "", parameters):
                    with contextlib.suppress(ConnectionError):
                        self.send_response(reply[0])
                        self.send_header("Content-Length", len(reply[1].encode()))
                        for name, value in reply[2:]:
                            self.send_header(name, value)
                        self.end_headers()
                        self.wfile.write(reply[1].encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Mock(Front):
    """Keeps every row that it is sent, and answers inserts with `replies` for as long as those last."""

    def __init__(self):
        self.rows, self.statements, self.replies, self.engine, self.days = [], [], [], "", ""
        super().__init__()

    def run(self, sql, data, parameters):
        self.statements.append(sql)
        if data:
            self.rows += map(json.loads, data.splitlines())
            return self.replies.pop(0) if self.replies else (200, "")
        if sql.startswith("CREATE TABLE"):
            self.engine = "ReplacingMergeTree\n"
        return 200, self.engine if "system.tables" in sql else self.days if "system.parts" in sql else "<html>"

    @property
    def latest(self):
        """What FINAL would leave."""
        return {f"{row['time']}-{row['stream']}": row for row in sorted(self.rows, key=lambda row: row["version"])}


class Shard(contextlib.AbstractContextManager):
    """A real server, unpacked under `prefix`. Its ports stay reserved while it is down."""

    def __init__(self, prefix, folder):
        folder.mkdir()
        self.prefix, self.folder, self.process = Path(prefix), folder, None
        self._reservations = [socket.socket(), socket.socket()]
        for reservation in self._reservations:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
        self.http, self.tcp = (reservation.getsockname()[1] for reservation in self._reservations)

    def __exit__(self, *_):
        if self.process:
            self.kill()
        for reservation in self._reservations:
            reservation.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.http)) == 0

    def configure(self, shards):
        replica = f"<host>127.0.0.1</host><user>fleet</user><password>{PASSWORD}</password>"
        cluster = "".join(f"<shard><replica>{replica}<port>{shard.tcp}</port></replica></shard>" for shard in shards)
        (self.folder / "config.xml").write_text(f"""<yandex>
            <logger><level>error</level><console>1</console></logger>
            <listen_host>127.0.0.1</listen_host><http_port>{self.http}</http_port><tcp_port>{self.tcp}</tcp_port>
            <path>{self.folder}/</path><mark_cache_size>10000000</mark_cache_size><timezone>Asia/Tokyo</timezone>
            <remote_servers><pair>{cluster}</pair></remote_servers>
            <users_config>config.xml</users_config><quotas><default/></quotas>
            <profiles><default/><reading><readonly>2</readonly></reading>
                <hasty><skip_unavailable_shards>1</skip_unavailable_shards><max_rows_to_group_by>1</max_rows_to_group_by>
                <group_by_overflow_mode>any</group_by_overflow_mode></hasty></profiles>
            <users><fleet><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>
                <profile>default</profile><quota>default</quota></fleet>
                <reader><password/><networks><ip>127.0.0.1</ip></networks>
                <profile>reading</profile><quota>default</quota></reader>
                <hasty><password/><networks><ip>127.0.0.1</ip></networks>
                <profile>hasty</profile><quota>default</quota></hasty></users>
        </yandex>""")

    def start(self):
        libraries = ":".join(map(str, self.prefix.glob("lib/*-linux-gnu")))
        command = [self.prefix / "sbin/clickhouse-server", f"--config-file={self.folder}/config.xml"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env={"LD_LIBRARY_PATH": libraries})

    def query(self, sql):
        until(self._listens, "ClickHouse")
        headers = {"X-ClickHouse-User": "fleet", "X-ClickHouse-Key": PASSWORD}
        request = urllib.request.Request(f"http://127.0.0.1:{self.http}/", sql.encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_S) as reply:
            return reply.read().decode().strip()
