"""The memory graph as GraphML."""

import io
import json
from typing import Any

import networkx as nx

from lifelong.simulator.result import Result
from lifelong.simulator.wording import printable


def graphml_of(result: Result) -> bytes:
    graph, plain, file = result.graph, nx.MultiDiGraph(), io.BytesIO()
    plain.add_nodes_from((printable(node), _scalars(facts)) for node, facts in graph.nodes(data=True))
    # Gephi and yEd need every edge's id to be its own.
    for number, (source, target, facts) in enumerate(graph.edges(data=True)):
        plain.add_edge(printable(source), printable(target), f"e{number}", **_scalars(facts))
    nx.write_graphml(plain, file)
    return file.getvalue()


def _scalars(facts: dict[str, Any]) -> dict[str, Any]:
    """GraphML has no null, list or table, and XML no control characters."""
    return {
        key: json.dumps(value)
        if isinstance(value, list | dict)
        else printable(value)
        if isinstance(value, str)
        else value
        for key, value in facts.items()
        if value is not None
    }
