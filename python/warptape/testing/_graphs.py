"""What comes after what: the nodes and edges of a CUDA graph, or of work on streams."""

from __future__ import annotations

import functools
import graphlib
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeAlias

from .._status import counted
from ._events import Event, Events
from ._patterns import Expected

__tracebackhide__ = True

Edge: TypeAlias = tuple[Event, Event]
_Node: TypeAlias = "Expected | int"
_LISTED = 30


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


class Graph:
    """A node is given as itself, by its place in `nodes`, or by a name or `like(...)` that fits only it."""

    def __init__(
        self,
        nodes: Events,
        edges: Iterable[Edge],
        children: dict[Event, Graph] | None = None,
        programmatic: Iterable[Edge] = (),
    ) -> None:
        self.nodes = nodes
        self._places = {node: place for place, node in enumerate(nodes)}
        self.edges: list[Edge] = sorted(set(edges), key=lambda edge: (self._places[edge[0]], self._places[edge[1]]))
        self.programmatic_edges: list[Edge] = list(programmatic)
        """Those of `edges` whose second node may start before the first has ended."""
        self._children = children or {}

    def node(self, which: _Node) -> Event:
        return self.nodes[which] if isinstance(which, int) else self.nodes.one(which)

    def before(self, which: _Node) -> Events:
        """The nodes from which an edge leads to it."""
        node = self.node(which)
        return self.nodes._some((a for a, b in self.edges if b is node), f"nodes before {node.label}")

    def after(self, which: _Node) -> Events:
        node = self.node(which)
        return self.nodes._some((b for a, b in self.edges if a is node), f"nodes after {node.label}")

    @property
    def roots(self) -> Events:
        following = {b for _, b in self.edges}
        return self.nodes._some((node for node in self.nodes if node not in following), "roots")

    @property
    def leaves(self) -> Events:
        followed = {a for a, _ in self.edges}
        return self.nodes._some((node for node in self.nodes if node not in followed), "leaves")

    def child(self, which: _Node = "child") -> Graph:
        """The graph inside a child node."""
        if (node := self.node(which)) not in self._children:
            self._fail(f"{self._name(node)} is not a child graph")
        return self._children[node]

    def flat(self) -> Graph:
        """With each child node replaced by its graph, unless that is empty."""
        inner = {node: child.flat() for node, child in self._children.items() if child.nodes}
        nodes = [each for node in self.nodes for each in (inner[node].nodes if node in inner else [node])]
        edges = [edge for child in inner.values() for edge in child.edges]
        for a, b in self.edges:
            ends, starts = inner[a].leaves if a in inner else [a], inner[b].roots if b in inner else [b]
            edges += [(end, start) for end in ends for start in starts]
        programmatic = [edge for graph in (self, *inner.values()) for edge in graph.programmatic_edges]
        return Graph(self.nodes._some(nodes), edges, None, programmatic)

    @functools.cached_property
    def _ancestors(self) -> list[int]:
        """For each node, a bit for the place of each that it comes after."""
        direct: dict[int, list[int]] = {place: [] for place in range(len(self.nodes))}
        for a, b in self.edges:
            direct[self._places[b]].append(self._places[a])
        ancestors = [0] * len(self.nodes)
        for place in graphlib.TopologicalSorter(direct).static_order():
            for earlier in direct[place]:
                ancestors[place] |= ancestors[earlier] | 1 << earlier
        return ancestors

    def only(self, expected: Expected | None = None, /, **columns: Any) -> Graph:
        """The nodes that match, by default all, with the fewest edges that order them as they are ordered here."""
        nodes = self.nodes if expected is None and not columns else self.nodes.where(expected, **columns)
        kept = sum(1 << self._places[node] for node in nodes)
        edges = []
        for node in nodes:
            direct = left = self._ancestors[self._places[node]] & kept
            while left:
                latest = left.bit_length() - 1
                direct &= ~self._ancestors[latest]
                left &= direct & ~(1 << latest)
            edges += [(self.nodes[place], node) for place in _members(direct)]
        children = {node: self._children[node] for node in nodes if node in self._children}
        return Graph(nodes, edges, children, set(self.programmatic_edges).intersection(edges))

    def precedes(self, first: _Node, second: _Node) -> bool:
        """Whether a path of edges leads from the first to the second."""
        return bool(self._ancestors[self._places[self.node(second)]] >> self._places[self.node(first)] & 1)

    def assert_before(self, first: _Node, second: _Node) -> None:
        if not self.precedes(first, second):
            found = "it comes after" if self.precedes(second, first) else "nothing orders them"
            self._fail(f"expected {self._name(first)} before {self._name(second)}, but {found}")

    def assert_independent(self, first: _Node, second: _Node) -> None:
        """Nothing orders them, so they may run at the same time."""
        for a, b in ((first, second), (second, first)):
            if self.precedes(a, b):
                self._fail(f"expected nothing to order them, but {self._name(a)} comes before {self._name(b)}")

    def assert_edges(self, expected: Iterable[tuple[_Node, _Node]]) -> None:
        """There are these edges, and no others."""
        wanted = dict.fromkeys((self.node(a), self.node(b)) for a, b in expected)
        found = set(self.edges)
        problems = [f"missing: {self._arrow(edge)}{self._hint(*edge)}" for edge in wanted if edge not in found]
        problems += [f"not expected: {self._arrow(edge)}" for edge in self.edges if edge not in wanted]
        if problems:
            self._fail("\n  ".join([f"{counted(len(problems), 'edge')} amiss:", *problems[:_LISTED]]))

    def _hint(self, a: Event, b: Event) -> str:
        if self.precedes(a, b):
            return " (a longer path leads there)"
        return " (they are ordered the other way)" if self.precedes(b, a) else ""

    def _name(self, which: _Node) -> str:
        node = which if isinstance(which, Event) and which in self._places else self.node(which)
        return f"{node.label}[{self._places[node]}]"

    def _arrow(self, edge: Edge) -> str:
        return f"{self._name(edge[0])} -> {self._name(edge[1])}"

    def _fail(self, problem: str) -> NoReturn:
        raise AssertionError(f"{problem}\nThere are {self!r}")

    def __repr__(self) -> str:
        lines = [repr(self.nodes), f"and {counted(len(self.edges), 'edge')}{':' if self.edges else ''}"]
        lines += [f"      {self._arrow(edge)}" for edge in self.edges[:_LISTED]]
        return "\n".join(lines + [f"      ... {len(self.edges) - _LISTED:,} more"] * (len(self.edges) > _LISTED))
