"""A profile and its kernels in a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ._html import _STYLE, _TOP, _bottlenecks, _count, _findings, _safe, _section, _share, _text
from ._report import Report
from ._report_profile import Fault, Judged, SourceLine

_MOST_LINES = 40


def _page(*parts: str) -> str:
    return f'{_STYLE}<div class="warptape">{"".join(parts)}</div>'


def profile_page(report: Report, short_names: Mapping[str, str]) -> str:
    profile = report["profile"]
    facts = [", ".join(profile["engines"])]
    facts += [
        f"{name} {value}" for name, value in (("L2", profile.get("cache")), ("clocks", profile.get("clocks"))) if value
    ]
    missing = "".join(f"<div>{_safe(line, 600)}</div>" for line in profile["missing"])
    return _page(
        f'<div><b>Profile</b> <span class="wt-dim">{_safe(" · ".join(facts))}</span></div>',
        missing and f'<div class="wt-missing"><b>What is missing</b>{missing}</div>',
        *_bottlenecks(report, short_names, 4 * _TOP),
        _findings(report, short_names),
    )


def _place(item: Fault | SourceLine) -> str:
    return f"{item['file'].rpartition('/')[2]}:{item.get('line', '?')}" if "file" in item else ""


def _fault(fault: Fault) -> str:
    head = f'<b>{_safe(fault["message"])}</b> <span class="wt-dim">{_safe(_place(fault))}</span>'
    return f"<li>{head}<div>{_safe(fault['remedy'], 600)}</div></li>"


def _lines(lines: Sequence[SourceLine]) -> str:
    samples = sum(line.get("samples", 0) for line in lines)
    busiest = sorted(range(len(lines)), key=lambda i: -lines[i].get("samples", 0))[:_MOST_LINES]
    rows = [
        [
            *(_share(line.get("samples"), samples), _count(line.get("counts", {}).get("executions"))),
            *(_text(next(iter(line.get("stalls", ())), "")), _text(_place(line), line.get("file"))),
            _text(line.get("text", "")),
        ]
        for line in (lines[i] for i in sorted(busiest))
    ]
    return _section("Source", ["samples", "executions", "mostly:", "line:", ":"], rows, len(lines))


def kernel_page(name: str, judged: Judged, lines: Sequence[SourceLine], no_lines: str | None) -> str:
    faults = "".join(map(_fault, judged.get("faults", ())))
    values = judged.get("counters", {}) | judged.get("metrics", {})
    rows = [
        [_text(key), f"<td>{value:,.{0 if value >= 1000 or not value % 1 else 2}f}</td>"]
        for key, value in values.items()
    ]
    return _page(
        f"<div><b>{_safe(name)}</b></div><div>{_safe(judged.get('bottleneck', ''), 600)}</div>",
        faults and f'<div class="wt-head">What to change</div><ol>{faults}</ol>',
        f'<div class="wt-dim">No source lines: {_safe(no_lines)}</div>' if no_lines else _lines(lines),
        f"<details><summary>{len(rows)} counters</summary>{_section('', ['counter:', 'value'], rows, 0)}</details>"
        if rows
        else "",
    )
