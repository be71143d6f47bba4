"""How the console's scripts are laid out. None of this needs a browser."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

from nearplane_service import console

STATIC = Path(console.__file__).resolve().with_name("static")


def imports(script):
    named = re.findall(r"""\b(?:from|import)\s*\(?\s*["'](\.[^"']+)["']""", script.read_text(encoding="utf-8"))
    return {(script.parent / name).resolve() for name in named}


def test_the_imports_form_no_circle_and_reach_every_script():
    graph = {script: imports(script) for script in STATIC.rglob("*.js") if script.parent.name != "vendor"}
    TopologicalSorter(graph).prepare()
    assert set().union(*graph.values()) == set(graph) - {STATIC / "main.js"}
