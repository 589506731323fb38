"""The benchmarks are too slow to run here, but what they take from the product must exist."""

import ast
from importlib import import_module
from importlib.util import find_spec

import pytest

from support import ROOT


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda path: path.stem)
def test_what_a_benchmark_imports_is_there(script):
    for node in ast.walk(ast.parse(script.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mm2nn"):
            for name in (alias.name for alias in node.names):
                assert hasattr(import_module(node.module), name) or find_spec(f"{node.module}.{name}"), name
