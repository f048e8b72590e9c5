"""Imports point one way, as docs/architecture.md lists the folders."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/lanewise"
LAYERS = "cli fuzz drivers pipeline loop transform slp combine scalar vector session verify report cost analysis llvm ir options errors"


def imports():
    for path in SOURCE.rglob("*.py"):
        home = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for imported in re.findall(r"^\s*(?:from|import) lanewise\.(\w+)", path.read_text(), re.M):
            if imported != home and not home.startswith("__"):
                yield home, imported


def test_imports_point_down():
    rank = LAYERS.split().index
    assert not {(home, imported) for home, imported in imports() if rank(imported) < rank(home)}


def test_the_checker_shares_nothing_with_the_passes_but_the_ir():
    assert {imported for home, imported in imports() if home == "verify"} <= {"ir", "errors"}
