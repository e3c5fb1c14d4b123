"""The page of `warptape view` and of `report --html`, in Chromium.

It is one test of many scenes, since each worker that got a part of it would start a browser of its own.
"""

import json
import os
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from browser import Browser, Viewer
from profiled import find_nvdisasm, write_profiles

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/pipeline-tape"
MARKUP = "</script><img src=x onerror=alert(1)><b>\"'&amp;"
VIEWS = ["overview", "timeline", "kernels", "flame", "memory", "ranks", "postmortem"]
TWINS = [f"void twin<float, {'1024, ' * 12}{number}>(float*)" for number in (111, 222)]
SKEW_US = 50_000
CANVAS = "document.querySelector('.stage canvas')"


def link(browser, condition="true"):
    """What the address keeps, once it meets the condition."""
    fragment = browser.until(f"(link => ({condition}) && location.hash)(new URLSearchParams(location.hash.slice(1)))")
    return dict(urllib.parse.parse_qsl(fragment[1:]))


def period_after(browser, action):
    before = link(browser, "link.has('from')")
    action()
    after = link(browser, f"link.get('from') !== '{before['from']}'")
    browser.drawn()
    return int(after["from"]), int(after["to"])


def shows(browser, selector, text):
    browser.until(f"document.querySelector({json.dumps(selector)})?.innerText.includes({json.dumps(text)})")


def column(browser, number):
    return browser.value(
        f"[...document.querySelectorAll('tbody td:nth-child({number})')].map((cell) => cell.innerText)"
    )


def pixels(browser):
    browser.drawn()
    return browser.value(f"{CANVAS}.toDataURL()")


def every_view(browser):
    texts = {}
    for number, name in enumerate(VIEWS, 1):
        browser.go(number)
        if browser.value(f"Boolean({CANVAS})"):
            assert browser.drawn() == "sharp"
        texts[name] = browser.text()
        assert not any(word in texts[name] for word in ("undefined", "NaN", "[object")), texts[name]
        assert browser.value("document.querySelectorAll('img, main script').length") == 0
    assert browser.complaints == []
    return texts


def move_through_the_timeline(browser):
    browser.go(2)
    browser.drawn()
    start, end = period_after(browser, lambda: browser.press("w", "w"))
    closer = period_after(browser, lambda: browser.mouse("mouseWheel", 800, 300, deltaX=0, deltaY=-120))
    assert start < closer[0] < closer[1] < end
    dragged = period_after(browser, lambda: browser.drag((800, 300), (700, 300)))
    assert dragged[0] > closer[0]
    assert dragged[1] - dragged[0] == pytest.approx(closer[1] - closer[0], abs=2)
    assert period_after(browser, lambda: browser.drag((220, 105), (220, 105)))[0] <= 0, "the minimap leads to the start"


def follow_a_launch(browser):
    browser.press("/", *"HISTO", "Enter")
    shows(browser, ".details", "Launched by")
    assert browser.text(".details h3") == "histogram"
    browser.press("Escape", "g")
    shows(browser, ".details h3", "cuLaunchKernel")
    with_arrows = pixels(browser)
    browser.press("l")
    assert pixels(browser) != with_arrows


def reopen_the_link(browser):
    link(browser, "link.get('arrows') === 'off'")
    before = browser.text(".details"), browser.text(".readout"), browser.value("location.hash")
    browser.open(browser.value("location.href"))
    shows(browser, ".details", "histogram")
    browser.drawn()
    assert (browser.text(".details"), browser.value("location.hash")) == (before[0], before[2])
    assert browser.text(".readout") == before[1]


def sort_kernels(browser, report):
    browser.go(3)
    calls = [f"{kernel['calls']:,}" for kernel in report["kernels"]]
    assert column(browser, 4) == calls
    assert browser.value("document.querySelectorAll('.histogram').length") == len(calls)
    browser.value("document.querySelector('th button').click()")
    assert column(browser, 1) == sorted(column(browser, 1), key=str.lower)
    browser.press("ArrowDown", "Enter")
    assert "Registers" in browser.text(".expansion")
    assert link(browser, "link.has('kernel')")["sort"] == "name"


def zoom_the_flames(browser):
    browser.go(4)
    assert "copy host to device" in browser.text(".heaviest")
    browser.press("ArrowDown", "ArrowDown", "Enter")
    assert "in step" in browser.text(".heaviest th")
    assert link(browser, "link.has('node')")["by"] == "scopes"


def change_the_theme(browser):
    browser.go(2)
    look = "getComputedStyle(document.body).backgroundColor"
    before = browser.value(look), pixels(browser)
    browser.press("t")
    assert browser.value(look) != before[0]
    assert pixels(browser) != before[1]


def use_everything(browser, address, report):
    browser.open(address)
    texts = every_view(browser)
    assert f"{report['totals']['kernels']:,} kernels" in texts["overview"]
    assert "256 MiB" in texts["memory"]
    assert "exited with status 0" in texts["postmortem"]
    assert all(request.startswith((address, "data:")) for request in browser.requests), browser.requests
    for scene in (move_through_the_timeline, follow_a_launch, reopen_the_link, zoom_the_flames, change_the_theme):
        scene(browser)
    sort_kernels(browser, report)
    assert browser.complaints == []


def write_ranks(folder):
    """Two ranks with markup for names. The second's clock is ahead."""
    folder.mkdir()
    for rank in range(2):
        events = []
        for step in range(12):
            at, ids = 1_000_000 + step * 3000 + step * step * 40 + rank * SKEW_US, {"correlation": step + 1}
            host, gpu = {"ph": "X", "pid": 10 + rank, "tid": 1}, {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7}
            events += [
                host | {"cat": "user_annotation", "name": MARKUP, "ts": at, "dur": 900},
                host | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": at + 1, "dur": 5, "args": ids},
                gpu | {"name": MARKUP, "ts": at + 10, "dur": 300, "args": ids | {"device": 0, "stream": 7}},
                gpu | {"name": "ncclKernel_AllReduce", "ts": at + 400, "dur": 400, "args": {"device": 0, "stream": 7}},
                gpu | {"name": TWINS[step % 2], "ts": at + 850, "dur": 10, "args": {"device": 0, "stream": 7}},
            ]
        trace = {"distributedInfo": {"rank": rank}, "host_name": f"<i>{rank}", "traceEvents": events}
        (folder / f"{rank}.json").write_text(json.dumps(trace))
    return folder


def see_markup_as_text_and_ranks_aligned(browser, address, report):
    browser.open(address)
    texts = every_view(browser)
    time = report["devices"][0]["time"]
    assert f"{time['busy_ns'] / time['span_ns']:.1%}\nthe mean of 2 GPUs" in texts["overview"]
    assert all(f"{number}>" in texts["kernels"] for number in (111, 222))
    assert texts["flame"].partition("Costliest work")[2].count("twin<float>") == 2
    assert all(MARKUP in texts[name] for name in ("overview", "kernels", "flame"))
    assert "-50.0 ms ±" in texts["ranks"]
    starts = []
    browser.go(2)
    browser.press("0", "/", *"img src", "Enter")
    for rank in range(2):
        key = link(browser, f"link.get('selected')?.startsWith('{rank}.scopes')")["selected"]
        starts.append(key.split("_")[1])
        assert browser.text(".details h3") == MARKUP
        browser.press("Enter")
    assert starts[0] == starts[1]


def paint_columns(browser):
    """Four columns of ten nanoseconds, as each pixel's opacity from the top."""
    paint = """(async (draw) => {
      const {Bitmap, inkOf} = await import('./bitmap.js'), bitmap = new Bitmap();
      bitmap.begin(5, 4);
      draw(await import('./columns.js'), {origin: 1, from: 0, scale: 0.1, left: 1, right: 5}, bitmap, inkOf('red'));
      return [1, 2, 3, 4].map((x) => [0, 1, 2, 3].map((y) => bitmap.pixels[5 * y + x] >>> 24));
    })"""
    spans = """({Cover}, axis, bitmap, ink) => {
      const cover = new Cover(axis);
      cover.add({length: 3, starts: [-30, 0, 31], ends: [-20, 19.9, 32], busies: [10, 15, 1]}, [ink, ink, ink], 0);
      cover.paint(bitmap, 0, 4, 0);
    }"""
    values = """({Extremes}, axis, bitmap, ink) => {
      const extremes = new Extremes(axis), times = [-50, 15], values = [2, -1];
      extremes.add({length: 2, starts: times, ends: times, lows: values, highs: values, lasts: values}, 25);
      extremes.paint(bitmap, 3, -1, 1, ink);
    }"""
    assert browser.value(f"{paint}({spans})") == [[81, 255, 255, 255]] * 2 + [[0] * 4, [191, 191, 255, 255]]
    assert browser.value(f"{paint}({values})") == [[255, 33, 0, 0], [255] * 4, [0, 0, 33, 255], [0] * 4]


def place_periods_by_rank(browser):
    """Two ranks have one pid, as in containers of their own, and the second's clock is ahead."""
    state = {"processes": [{"pid": 1, "rank": 0, "shift": 0}, {"pid": 1, "rank": 1, "shift": -5000}]}
    item = {"pid": 1, "rank": 1, "start_ns": 9000, "duration_ns": 100, "reason": "watch"}
    report = {"untraced": [item], "findings": [item]}

    def call(function, *arguments, module="periods"):
        return browser.value(f"import('./{module}.js').then((all) => all.{function}(...{json.dumps(arguments)}))")

    shaded, placed = call("periodsOf", state, report), call("placedFindings", state, report)
    assert [(period["process"], period["start"], period["end"]) for period in shaded] == [(1, 4000, 4100)]
    assert [(finding["start"], finding["end"]) for finding in placed] == [(4000, 4100)]
    assert call("linkToItem", state, item) == call("linkToPeriod", 4000, 100, module="link")


def find_the_starved_gpu(browser, program, trace):
    with Viewer(program, trace) as viewer:
        browser.open(viewer.link)
        assert "data loader" in browser.text(".finding h3")
        browser.value("document.querySelector('.finding a').click()")
        shows(browser, ".tally", "GPU work in view")
        assert 60 < float(browser.text(".readout").removesuffix(" ms in view")) < 90
        browser.press("0")
        shows(browser, ".tally tbody tr", "80.8 ms")
        every_view(browser)


@pytest.mark.standin
def read_a_profile(browser, address, report):
    kernel = report["profile"]["kernels"][0]

    def rows(selector, part="[...row.children].map((cell) => cell.textContent)"):
        return browser.value(f"[...document.querySelectorAll('{selector}')].map((row) => {part})")

    browser.open(address)
    shows(browser, "main", kernel["bottleneck"])
    browser.go(8)
    assert column(browser, 1) == ["1", "2", "3", "4", "5"]
    assert rows(".point", "row.ariaLabel") == ["first: 1 TOP/s of fp32, 25.0% of its roof"]
    browser.value("document.querySelector('tbody a').click()")
    shows(browser, ".sass", "offsets only" if address.startswith("file:") else "LDG.E")
    assert all(text in browser.text() for text in (kernel["bottleneck"], "long scoreboard 90.0%", "12.5%"))

    browser.value("document.querySelector('.finding button').click()")
    assert link(browser, "link.has('line')")["line"] == "/tmp/lines/lines.h:2"
    assert rows(".source .chosen") == [["90.0%", "", "2", "    </script><img>\x1b[2J;", "8\u00d7 sectors"]]
    assert [row[2] for row in rows(".sass .chosen")] == ["0020", "0030", "0040", "0050", "0060", "0070"]
    shades = rows(".sass .row", "parseFloat(row.style.getPropertyValue('--heat')) || 0")
    assert 0 == shades[0] < shades[1] < shades[7]
    assert browser.value("document.querySelectorAll('img, main script').length") == 0
    assert not any(word in browser.text() for word in ("undefined", "NaN", "[object"))

    browser.press("ArrowRight")
    shows(browser, ".warning", "-lineinfo")
    browser.press("Escape")
    shows(browser, "h1", "Profile")
    browser.go(2)
    assert browser.drawn() == "sharp" and browser.complaints == []


def test_the_page(build, tmp_path, monkeypatch, without_sanitizers):
    if not (chromium := shutil.which("chromium")):
        assert not Path("/etc/debian_version").exists() or "ubuntu" in Path("/etc/os-release").read_text(), (
            "run `make test`"
        )
        pytest.skip("Chromium is not installed")
    program, file = build / "warptape", tmp_path / "report.html"
    scenes = {EXAMPLE: use_everything, write_ranks(tmp_path / "ranks"): see_markup_as_text_and_ranks_aligned}
    scenes[write_profiles(build, tmp_path)[0]] = read_a_profile
    monkeypatch.setenv("NVDISASM", "/nowhere/nvdisasm")  # so the file is made as on a machine that lacks it
    with Browser(chromium, tmp_path / "profile") as browser:
        for recording, scene in scenes.items():
            report = json.loads(subprocess.check_output([program, "report", recording, "--json"]))
            with Viewer(program, recording, env={"NVDISASM": find_nvdisasm()}) as viewer:
                scene(browser, viewer.link, report)
                browser.visit("about:blank")
            subprocess.run([program, "report", recording, "--html", "-o", file], check=True)
            scene(browser, file.as_uri(), report)
        with Viewer(program, EXAMPLE) as viewer:
            browser.open(viewer.link)
            paint_columns(browser)
            place_periods_by_rank(browser)
        if shared := os.environ.get("WARPTAPE_TEST_DATA"):
            find_the_starved_gpu(browser, program, Path(shared, "traces/torch/resnet50-v100.json.gz"))
