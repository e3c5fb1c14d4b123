"""A tape and a table in a notebook. Every figure is the report's own.

Text takes the notebook's colour, and all other colours are translucent, so it suits any theme, light or dark.
"""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._report import Finding, Line, Load, Report, Scope
from ._status import counted, duration, printable, size

_TOP = 8
_LOAD_HEADS = ["share", "GPU", "kernels"]
_STYLE = """<style>
.warptape{font:13px/1.45 system-ui,sans-serif;max-width:62em}
.warptape .wt-dim,.warptape th{opacity:.7;font-weight:400}
.warptape .wt-head{font-weight:600;margin:1.1em 0 .2em}
.warptape .wt-figures{display:flex;flex-wrap:wrap;gap:.4em 2.4em;margin:.8em 0}
.warptape .wt-figures b{display:block;font-size:1.45em;font-weight:600}
.warptape .wt-missing{margin:.8em 0;padding:.45em .9em;border-left:3px solid #d98200;background:#d982001f}
.warptape ol{margin:0;padding-left:1.6em}
.warptape li{margin:0 0 .5em}
.warptape .wt-scroll{overflow-x:auto}
.warptape table{border-collapse:collapse;margin:0;table-layout:auto;font-size:inherit;color:inherit}
.warptape table tr,.warptape table tbody tr:nth-child(n){background:none}
.warptape table td,.warptape table th{padding:.15em .7em;border:0;border-bottom:1px solid #8884;text-align:right;
white-space:pre;font-variant-numeric:tabular-nums}
.warptape table .wt-text{text-align:left;max-width:36em;overflow:hidden;text-overflow:ellipsis}
.warptape table .wt-share{min-width:6.5em;background:linear-gradient(#3b8fd455,#3b8fd455) 0/0 70% no-repeat;
background-position:0 50%}
</style>"""


def _safe(text: str, width: int = 300) -> str:
    # MathJax would take what is between dollars for mathematics, but not across elements.
    return html.escape(printable(text, width)).replace("$", "<span>$</span>")


def _text(text: str, whole: str | None = None, indent: int = 0) -> str:
    tip = html.escape(printable(whole or text, 2000))
    return f'<td class="wt-text" title="{tip}">{"   " * min(indent, 12)}{_safe(text)}</td>'


def _count(value: int | None) -> str:
    return f"<td>{'-' if value is None else format(value, ',')}</td>"


def _time(ns: int | None) -> str:
    return f"<td>{'-' if ns is None else duration(ns)}</td>"


def _share(part: int | None, whole: int | None) -> str:
    if part is None or not whole:
        return "<td>-</td>"
    return f'<td class="wt-share" style="background-size:{min(part / whole, 1):.1%} 70%">{part / whole:.1%}</td>'


def _grid(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A head that ends with a colon is that of a column of text."""
    head = "".join(f'<th class="wt-text">{h[:-1]}</th>' if h.endswith(":") else f"<th>{h}</th>" for h in heads)
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<div class="wt-scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _section(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> str:
    more = f' <span class="wt-dim">{len(rows)} of {total:,}</span>' if total > len(rows) else ""
    return f'<div class="wt-head">{title}{more}</div>{_grid(heads, rows)}' if rows else ""


def _few(lines: Sequence[str]) -> list[str]:
    return [*lines[:5], *([f"… and {len(lines) - 5:,} more like these"] if len(lines) > 5 else [])]


def _missing(report: Report) -> Iterator[str]:
    endings = {None: "has no end: it is still running, or died with its writer", "vanished": "was killed, or crashed"}
    unended = [process for process in report["processes"] if process.get("ending") in endings]
    yield from _few([f"Process {process.get('pid', '?')} {endings[process.get('ending')]}" for process in unended])
    yield from _few([f"{counted(loss['count'], 'record')} lost: {loss['reason']}" for loss in report["losses"]])
    yield from _few([f"{call['name']} never returned" for call in report["unfinished_calls"]])
    yield from _few(report["problems"])
    gaps: Counter[str] = Counter()
    for gap in report["untraced"]:
        if gap["reason"] != "watch":
            gaps[gap["reason"]] += gap["duration_ns"]
    reasons = {"api": "outside the program's trace windows"}
    yield from _few([f"Not traced for {duration(ns)}: {reasons.get(reason, reason)}" for reason, ns in gaps.items()])
    profile = report.get("profile", {})
    yield from _few([*dict.fromkeys([*(note["message"] for note in report["notes"]), *profile.get("missing", ())])])
    if held_ns := profile.get("held_ns"):
        yield f"Measuring held the program up for {duration(held_ns)}: only the kernels' own times are undisturbed"
    incidents = [
        incident for incident in report.get("watch", {}).get("incidents", []) if incident["cause"] != "snapshot"
    ]
    yield from _few(
        [f"Incident: {incident['cause'].replace('_', ' ')}; see postmortem_text()" for incident in incidents]
    )


def _where(report: Report) -> str:
    """Of a watched job, the GPU's own figures cover no more."""
    return " in windows" if report.get("watch", {}).get("processes") else ""


def _figures(report: Report) -> Iterator[tuple[str, str]]:
    totals, time = report["totals"], report["time"]
    where = _where(report)
    if totals.get("launches"):
        yield f"{totals['launches']:,}", "launches"
    if totals.get("kernels"):
        yield f"{totals['kernels']:,}", f"kernels{where}"
        yield duration(totals["kernel_time_ns"]), f"kernel time{where}"
    if "idle_ns" in time and (traced_ns := time["busy_ns"] + time["idle_ns"]):
        yield f"{time['busy_ns'] / traced_ns:.1%}", f"{'any ' * (len(report['devices']) > 1)}GPU busy{where}"
    if len(report["steps"]) == 1 and "typical_ns" in (steps := report["steps"][0]):
        yield duration(steps["typical_ns"]), f"typical of {counted(steps['count'], 'step')}"
    if pools := [pool for pool in report["memory"] if pool["kind"] == "device" and "peak_bytes" in pool]:
        pool = max(pools, key=lambda pool: pool["peak_bytes"])
        yield "≥ " * pool["lower_bound"] + size(pool["peak_bytes"]), f"peak on GPU {pool.get('device', '?')}"


def _finding(finding: Finding, short_names: Mapping[str, str]) -> str:
    stake = ""
    if "at_stake_ns" in finding:
        stake = f"{duration(finding['at_stake_ns'])} at stake{', by estimate' * finding['estimate']}"
    kernel, file = finding.get("kernel", ""), finding.get("file", "").rpartition("/")[2]
    places = [short_names.get(kernel, kernel), finding.get("scope"), finding.get("module"), finding.get("operator")]
    places += [f"{file}:{finding['line']}" if "line" in finding else file]
    lines = [" ".join(finding["evidence"]), " · ".join(filter(None, places)), finding["remedy"]]
    details = "".join(f"<div>{_safe(line, 600)}</div>" for line in lines if line)
    return f'<li><b>{_safe(finding["message"])}</b> <span class="wt-dim">{stake}</span>{details}</li>'


def _findings(report: Report, short_names: Mapping[str, str]) -> str:
    findings = report["findings"]
    if not findings and not any("idle_causes" in device for device in report["devices"]):
        return ""
    by_name = {kernel["name"]: short_names.get(kernel["symbol"], kernel["name"]) for kernel in report["kernels"]}
    items = "".join(_finding(finding, by_name) for finding in findings)
    hidden = len(report["more_findings"])
    more = f' <span class="wt-dim">{len(findings)} of {len(findings) + hidden}</span>' * bool(hidden)
    return f'<div class="wt-head">Findings{more}</div>' + (f"<ol>{items}</ol>" if items else "Nothing was found.")


def _kernels(report: Report, short_names: Mapping[str, str]) -> Iterator[str]:
    whole_ns = report["totals"].get("kernel_time_ns")
    rows = [
        [
            *(_share(kernel.get("total_ns"), whole_ns), _time(kernel.get("total_ns")), _count(kernel["calls"])),
            *(_time(kernel.get("p50_ns")), _time(kernel.get("p99_ns"))),
            _text(short_names.get(kernel["symbol"], kernel["name"]), kernel["name"]),
        ]
        for kernel in report["kernels"][:_TOP]
    ]
    heads = ["share", "total", "calls", "p50", "p99", "kernel:"]
    yield _section(f"Kernels{_where(report)}", heads, rows, len(report["kernels"]))
    watch = report.get("watch", {})
    launched = watch.get("kernels", [])
    rows = [
        [
            *(_share(kernel["calls"], watch.get("kernel_count")), _count(kernel["calls"])),
            _text(short_names.get(kernel["symbol"], kernel["name"]), kernel["name"]),
        ]
        for kernel in launched[:_TOP]
    ]
    yield _section("Launched in the whole job", ["share", "calls", "kernel:"], rows, len(launched))


def _bottlenecks(report: Report, short_names: Mapping[str, str], top: int) -> Iterator[str]:
    profile, whole_ns = report.get("profile", {}), report["totals"].get("kernel_time_ns")
    kernels = profile.get("kernels", [])
    rows = [
        [
            _share(kernel.get("total_ns"), whole_ns),
            _text(short_names.get(kernel["symbol"], kernel["name"]), kernel["name"]),
            _text(kernel.get("bottleneck", "-")),
        ]
        for kernel in kernels[:top]
    ]
    yield _section("Bottlenecks", ["share", "kernel:", "bottleneck:"], rows, len(kernels))
    scopes = profile.get("scopes", [])
    rows = [[_text(scope.get("scope", "?")), _text(scope.get("bottleneck", "-"))] for scope in scopes[:top]]
    yield _section("Measured scopes", ["scope:", "bottleneck:"], rows, len(scopes))


def _load(report: Report, load: Load | Scope) -> list[str]:
    """As on the page, none is a dash: the work may have run while nothing was traced."""
    gpu_ns = load.get("gpu_ns") or None
    return [_share(gpu_ns, report["totals"].get("gpu_ns")), _time(gpu_ns), _count(load.get("kernels") or None)]


def _scopes(report: Report) -> str:
    scopes, first = report["scopes"], 0 if report["totals"].get("gpu_ns") else len(_LOAD_HEADS)
    # A scope has at least the GPU time of those inside it, so the costliest ones form a tree.
    costliest = sorted(range(len(scopes)), key=lambda i: (-scopes[i].get("gpu_ns", 0), scopes[i]["depth"]))[: 2 * _TOP]
    rows = [
        [
            *_load(report, scope),
            *(_count(scope.get("calls")), _time(scope.get("cpu_ns"))),
            _text(scope["name"], "/".join(scope["path"]), scope["depth"]),
        ][first:]
        for scope in (scopes[i] for i in sorted(costliest))
    ]
    heads = ["share", f"GPU{_where(report)}", "kernels", "calls", "host", "scope:"]
    return _section("Scopes", heads[first:], rows, len(scopes))


def _place(line: Line) -> str:
    """A jitted function has no file."""
    file = ":".join(str(part) for part in (line.get("file"), line.get("line")) if part)
    return _text(" in ".join(filter(None, [file.rpartition("/")[2], line.get("function")])), file)


def _origins(report: Report) -> Iterator[str]:
    operators = report["operators"]
    rows = [[*_load(report, entry), _text(entry["name"])] for entry in operators[:_TOP]]
    yield _section(f"Operators{_where(report)}", [*_LOAD_HEADS, "operator:"], rows, len(operators))
    lines = [line for line in report["lines"] if line["kernels"] or line["gpu_ns"]]
    rows = [[*_load(report, line), _place(line)] for line in lines[:_TOP]]
    yield _section(f"Lines{_where(report)}", [*_LOAD_HEADS, "line:"], rows, len(lines))


def report_page(title: str, report: Report, short_names: Mapping[str, str]) -> str:
    facts = [run["command"] for run in report["runs"][-1:] if "command" in run]
    facts += [counted(len(report["runs"]), "run")] * (len(report["runs"]) > 1)
    facts += [counted(len(report["processes"]), "process")]
    facts += sorted({device["name"] for device in report["devices"] if "name" in device})
    facts += ["damaged" if report["problems"] else "complete" if report["complete"] else "incomplete"]
    missing = "".join(f"<div>{_safe(line, 600)}</div>" for line in _missing(report))
    figures = "".join(
        f'<div><b>{value}</b><span class="wt-dim">{name}</span></div>' for value, name in _figures(report)
    )
    parts = [
        f"<div><b>{_safe(title)}</b></div>",
        f'<div class="wt-dim">{" · ".join(_safe(fact, 100) for fact in facts)}</div>',
        missing and f'<div class="wt-missing"><b>What is missing, or went wrong</b>{missing}</div>',
        figures and f'<div class="wt-figures">{figures}</div>',
        _findings(report, short_names),
        *_bottlenecks(report, short_names, _TOP),
        *_kernels(report, short_names),
        _scopes(report),
        *_origins(report),
    ]
    return f'{_STYLE}<div class="warptape">{"".join(parts)}</div>'


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _text(value)
    return f"<td>{'' if value is None else format(value, '.6g') if isinstance(value, float) else value}</td>"


def table_page(name: str, columns: Sequence[str], rows: Sequence[Mapping[str, Any]], more: bool) -> str:
    heads = [column + ":" * any(isinstance(row[column], str) for row in rows) for column in columns]
    grid = _grid(heads, [[_cell(value) for value in row.values()] for row in rows])
    extent = f"the first {len(rows)} rows" if more else counted(len(rows), "row")
    return f'{_STYLE}<div class="warptape"><b>{name}</b> <span class="wt-dim">{extent}</span>{grid}</div>'
