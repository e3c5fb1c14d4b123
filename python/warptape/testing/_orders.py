"""Makes a Graph from the tape's nodes and edges, or from the calls that order work on streams."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..errors import NotFoundError
from ._events import Event
from ._graphs import Edge, Graph
from ._timeline import CAUSED, WORK, Timeline, event_of, issued

_Row = dict[str, Any]


def _by_graph(rows: Iterable[_Row]) -> dict[tuple[int, int], list[_Row]]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["time_ns"]):
        groups[row["process_index"], row["graph"]].append(row)
    return groups


def _assemble(timeline: Timeline, nodes: dict[int, Event], edges: list[_Row], parent: int | None, title: str) -> Graph:
    own = {number: node for number, node in sorted(nodes.items()) if node.parent == parent}
    pairs = {
        (own[row["from_node"]], own[row["to_node"]]): row["programmatic"] for row in edges if row["to_node"] in own
    }
    children = {
        node: _assemble(timeline, nodes, edges, number, f"nodes of a child graph {title}")
        for number, node in own.items()
        if node.type == "child"
    }
    listed = timeline.listed(list(own.values()), title if parent else f"nodes of a graph {title}", "node")
    return Graph(listed, pairs, children, (pair for pair, programmatic in pairs.items() if programmatic))


def cuda_graphs(
    timeline: Timeline, events: list[Event], period: tuple[int | None, int, int], title: str
) -> list[Graph]:
    """Those that these events launched, as last launched; and those only instantiated or updated in the period."""
    process, start_ns, end_ns = period
    nodes, edges = _by_graph(timeline.rows("graph_node")), _by_graph(timeline.rows("graph_edge"))
    changed = (key for key, rows in nodes.items() if any(start_ns <= row["time_ns"] <= end_ns for row in rows))
    as_of = {key: end_ns for key in changed if process in (None, key[0])}
    runs = defaultdict(list)
    for event in events:
        if event.kind in WORK and event.graph:
            as_of[event.process_index, event.graph] = issued(event).start_ns
            runs[event.process_index, event.graph_node].append(event)
    graphs = []
    for key, time_ns in as_of.items():
        if key not in nodes:
            raise NotFoundError(
                f"a graph was launched {title}, but the recording lacks its nodes; "
                "record with `warptape record`, from before the graph is instantiated"
            )
        latest = {row["node"]: event_of("node", row) for row in nodes[key] if row["time_ns"] <= time_ns}
        for node in latest.values():
            work = runs[key[0], node.graph_node] if node.graph_node else []
            node._work = timeline.listed(work, f"runs of the node {node.label} {title}", *CAUSED)
        graphs.append(_assemble(timeline, latest, edges.get(key, []), None, title))
    return graphs


class _Streams:
    """Follows one process's calls. Each set holds the latest work that something is known to come after."""

    def __init__(self) -> None:
        self.edges: list[Edge] = []
        self._streams: dict[int, set[Event]] = defaultdict(set)
        self._events: dict[int, set[Event]] = defaultdict(set)
        self._threads: dict[int, set[Event]] = defaultdict(set)
        self._capturing: set[int] = set()

    def submit(self, work: Event) -> None:
        earlier = self._streams[work.stream] | self._threads[work.call.thread]
        self.edges += [(each, work) for each in earlier]
        self._streams[work.stream] = {work}

    def follow(self, call: Event) -> None:
        if "StreamBeginCapture" in call.function:
            self._capturing.add(call.thread)
        elif "StreamEndCapture" in call.function:
            self._capturing.discard(call.thread)
        elif call.type in ("stream_wait", "event") and not call.cuda_event:
            raise NotFoundError(f"the recording does not say which event {call!r} waits for; record with --all-calls")
        elif call.thread not in self._capturing:
            self._order(call, self._threads[call.thread])

    def _order(self, call: Event, awaited: set[Event]) -> None:
        if call.type == "stream_wait":
            self._streams[call.stream] |= self._events[call.cuda_event]
        elif call.type == "event":
            awaited |= self._events[call.cuda_event]
        elif call.type == "stream":
            awaited |= self._streams[call.stream]
        elif call.type == "device":
            awaited |= {work for latest in self._streams.values() for work in latest}
        elif call.cuda_event:
            self._events[call.cuda_event] = self._streams[call.stream] | awaited


def stream_order(timeline: Timeline, events: list[Event], title: str) -> Graph:
    work = [event for event in events if event.kind in WORK]
    if any(event.graph for event in work):
        raise NotFoundError(f"a graph was launched {title}; use graph() for its edges, or choose a scope without it")
    devices = {(event.process_index, event.device) for event in work}
    if len(devices) > len(dict(devices)) and any(event.columns.get("type") == "device" for event in events):
        raise NotFoundError(f"the recording does not say which of several GPUs was synchronized {title}")
    processes: dict[int, _Streams] = defaultdict(_Streams)
    for event in events:
        if event.kind in WORK:
            processes[event.process_index].submit(event)
        elif event.kind == "call" and event.result == 0:
            processes[event.process_index].follow(event)
    edges = [edge for process in processes.values() for edge in process.edges]
    return Graph(timeline.listed(work, f"pieces of work {title}", *WORK), edges).only()
