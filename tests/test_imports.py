import ast

import pytest
from support import ROOT

LAYERS = ["streams", "agent", "simulator", "lifelong"]


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for package, layer, *_ in (f"{name}.".split(".") for name in names):
            if package == "lifelong":
                yield layer if layer in LAYERS else "lifelong"


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_one_way(layer):
    found = {(one, file.name) for file in (ROOT / layer).rglob("*.py") for one in imported_layers(file)}
    assert found and not {pair for pair in found if LAYERS.index(pair[0]) > LAYERS.index(layer)}
