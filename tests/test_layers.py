"""Imports point one way, as docs/architecture.md lists the folders, and never in a circle."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
LAYERS = """cli fuzz drivers optimizer pipeline choose loop slp transform combine scalar vector candidates session verify report
cost analysis llvm ir options errors"""
# A value names its users, and a function its module. These imports serve annotations alone, and never run.
BACK_POINTERS = {("ir.values", "ir.function"), ("ir.function", "ir.module"), ("ir.parser", "ir.module")}


def modules():
    return {".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.glob("lanewise/**/*.py")}


def imports():
    """Those inside functions and under TYPE_CHECKING too."""
    known = modules()
    for name, path in known.items():
        for package, names in re.findall(r"^\s*from (lanewise[\w.]*) import (\([^)]*|.*)", path.read_text(), re.M):
            for imported in (package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))):
                if imported in known and not name.endswith("__"):
                    yield name, imported


def between_folders():
    return {(a, b) for a, b in ((x.split(".")[1], y.split(".")[1]) for x, y in imports()) if a != b}


def test_imports_point_down():
    rank = LAYERS.split().index
    assert not {(home, imported) for home, imported in between_folders() if rank(imported) < rank(home)}


def test_the_two_vectorizers_know_nothing_of_each_other():
    assert not between_folders() & {("loop", "slp"), ("slp", "transform")}


def test_the_checker_shares_nothing_with_the_passes_but_the_ir():
    assert {imported for home, imported in between_folders() if home == "verify"} == {"ir"}


def test_there_is_no_circle_of_modules_or_of_sub_folders():
    for depth in (3, 4):
        sorter = TopologicalSorter()
        for pair in set(imports()) - {(f"lanewise.{a}", f"lanewise.{b}") for a, b in BACK_POINTERS}:
            home, imported = (".".join(each.split(".")[:depth]) for each in pair)
            sorter.add(home, *[imported] * (home != imported))
        assert len(list(sorter.static_order())) > 100
