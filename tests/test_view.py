"""The server of `warptape view`, and `report --html`, without a browser."""

import http.client
import re
import socket
import urllib.parse
from pathlib import Path

import pytest
from browser import Viewer
from harness import PATIENCE_S, until

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"


@pytest.fixture(scope="module")
def viewer(build):
    with Viewer(build / "warptape", EXAMPLE) as running:
        until(lambda: is_read(running), "the whole tape")
        yield running


def is_read(viewer):
    state = viewer.ask("state")
    return state["indexed"] and state["reported"]


def send(viewer, path, host="127.0.0.1", method="GET"):
    """Always to the viewer's own port, whatever the Host header says. A path without a slash follows the token."""
    connection = http.client.HTTPConnection("127.0.0.1", viewer.port, timeout=PATIENCE_S)
    home = "" if path.startswith("/") else urllib.parse.urlsplit(viewer.link).path
    connection.putrequest(method, home + path, skip_host=True)
    if host is not None:
        connection.putheader("Host", host)
    connection.endheaders()
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_it_listens_on_loopback_alone(viewer):
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = [local for _, local, _, state, *_ in sockets if state == "0A" and local.endswith(f":{viewer.port:04X}")]
    assert listening == [f"0100007F:{viewer.port:04X}"]


def test_foreign_hosts_are_refused(viewer):
    for host in ("localhost", "LOCALHOST:9000", f"127.0.0.1:{viewer.port}", "[::1]:1"):
        assert send(viewer, "state", host).status == 200, host
    for host in (
        None,
        "",
        "site.example",
        "localhost.site.example",
        "127.0.0.1.site.example",
        "127.0.0.1:80@site.example",
    ):
        response = send(viewer, "state", host)
        assert (response.status, "ssh -L" in response.text) == (403, True), host


def test_nothing_is_served_without_the_token(viewer):
    for path in ("/", "/state", "/main.js", f"/{'0' * 32}/state"):
        assert send(viewer, path).status == 403, path
    for path in ("../../CMakeLists.txt", "%2e%2e/state", "no-such.js"):
        assert send(viewer, path).status == 404, path


def test_it_can_only_be_read_and_forbids_other_sources(viewer):
    assert [send(viewer, "state", method=method).status for method in ("HEAD", "POST", "DELETE")] == [200, 405, 405]
    page = send(viewer, "")
    assert page.getheader("Content-Security-Policy").startswith("default-src 'none'; script-src 'self';")
    assert page.getheader("Access-Control-Allow-Origin") is None


def test_bad_questions_are_named_and_survived(viewer):
    for question, words in {
        "picture?from=5&to=5": "`from` must come before `to`",
        "picture?cells=0": "`cells` needs an integer from 1 to 8192",
        "picture?to=99999999999999999999": "`to` needs an integer",
        "tally?from=x": "`from` needs an integer",
        "item?track=-1": "`track` needs an integer",
        "match": "`text` is missing",
        "match?text": "Bad Request",
    }.items():
        response = send(viewer, question)
        assert (response.status, words in response.text) == (400, True), question
    with socket.create_connection(("127.0.0.1", viewer.port), PATIENCE_S) as connection:
        connection.sendall(b"\xff no request\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    far = 1 << 60
    assert viewer.ask("picture", **{"from": -far, "to": far, "cells": 1})["tracks"]
    assert viewer.ask("item", track=60000, start=-far, end=far) == {}


def test_an_idle_connection_holds_up_nobody(viewer):
    with socket.create_connection(("127.0.0.1", viewer.port), PATIENCE_S) as idle:
        idle.sendall(b"GET /")
        assert is_read(viewer)


def test_its_sums_agree_with_the_report(viewer):
    kernels = {
        kernel["name"]: (kernel["calls"], kernel["total_ns"]) for kernel in viewer.ask("overview")["report"]["kernels"]
    }
    tally = viewer.ask("tally")
    assert kernels and kernels.items() <= {work["name"]: (work["calls"], work["ns"]) for work in tally["work"]}.items()
    assert viewer.ask("flames")["scopes"][0]["ns"] == tally["ns"]


def test_the_browser_gets_a_link_that_works_once(build, tmp_path):
    """Other users can read a command line."""
    program, link = tmp_path / "browser", tmp_path / "link"
    program.write_text(f'#!/bin/sh\necho "$1" >{link}.new && mv {link}.new {link}\n')
    program.chmod(0o755)
    with Viewer(build / "warptape", EXAMPLE, env={"BROWSER": str(program)}) as viewer:
        until(link.exists, "the browser")
        ticket = urllib.parse.urlsplit(link.read_text().strip()).path
        assert ticket not in viewer.link
        assert viewer.link.endswith(send(viewer, ticket).getheader("Location"))
        assert send(viewer, ticket).status == 403


def test_wrong_usage_is_explained(record, viewer, tmp_path):
    for arguments, status, words in [
        (["view", EXAMPLE, "--port", viewer.port], 1, "leave --port out"),
        (["view", EXAMPLE, "--port", 65536], 2, "at most 65535"),
        (["view", tmp_path / "absent"], 1, "absent"),
        (["report", EXAMPLE, "--html", "--json"], 2, "not both"),
        (["report", EXAMPLE, "--html", "-o", "/dev/full"], 1, "cannot write /dev/full"),
    ]:
        done = record.warptape(*arguments)
        assert (done.returncode, done.stdout, words in done.stderr) == (status, "", True), done.stderr


def test_the_file_replaces_a_page_and_nothing_else(record, tmp_path):
    file = tmp_path / "file"
    for _ in range(2):
        assert record.warptape("report", EXAMPLE, "--html", "-o", file).returncode == 0
    file.write_text("[]")
    done = record.warptape("report", EXAMPLE, "--html", "-o", file)
    assert (done.returncode, "is no web page" in done.stderr, file.read_text()) == (1, True, "[]")


@pytest.mark.standin
def test_a_series_keeps_its_values_and_their_order(build, record, play):
    values = [0, -3, 0.001, -271.125, 1 / 3, -1.2345678901234e-300, 1e15, 123456789012345]
    run = record.watch(*play("launch empty " + " ".join(f"counter x {value} sleep 1" for value in values)))
    with Viewer(build / "warptape", run.path) as viewer:
        (track,) = (track for track in viewer.ask("picture", cells=8192)["tracks"] if track["type"] == "counter")
    assert track["pieces"][5::6] == pytest.approx(values, rel=1e-14, abs=0)


def test_the_file_names_no_address(record):
    done = record.warptape("report", EXAMPLE, "--html")
    assert (done.returncode, done.stderr) == (0, "")
    assert set(re.findall(r"https?://[^\s'\"]*", done.stdout)) == {"http://www.w3.org/2000/svg"}
    assert not re.search(r"""<(script|link)[^>]* (src|href)="(?!data:)""", done.stdout)
