"""When versions are built, and for what."""

import runpy
import subprocess
import sys

import numba
import numpy as np
from jitted import fast_code, floats, versions_of

import lanewise
from lanewise.drivers.numba import linkage, versions

SOURCE = """
def totals(points, out):
    for i in range(len(points)):
        for k in range(points.shape[1]):
            out[i] += points[i, k]

def caller(points, out):
    totals(points, out)

def generator(points, out):
    totals(points, out)
    yield 0
"""


def functions_in(folder):
    (folder / "kernel.py").write_text(SOURCE)
    return runpy.run_path(str(folder / "kernel.py"), run_name=__name__)["caller"].__globals__


def call_often(function, columns):
    points, out, calls = np.floor(floats(100, columns)), np.zeros(100), linkage.PATIENCE + 2
    for _ in range(calls):
        function(points, out)
    assert np.array_equal(out, calls * points.sum(1))
    return len(versions_of(function))


def test_a_few_more_versions_are_made(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 2)
    function = lanewise.njit(functions_in(tmp_path)["totals"])
    assert [call_often(function, columns) for columns in (2, 3, 2)] == [1, 2, 2]
    assert [function.explain(floats(100, each), floats(100)).fast_path for each in (3, 4)] == [True, False]
    assert [call_often(function, columns) for columns in (4, 5)] == [3, 3]  # the last takes any width
    assert function.explain(floats(100, 7), floats(100)).fast_path


def test_nothing_is_built_until_it_is_needed(tmp_path):
    names = functions_in(tmp_path)
    totals = names["totals"] = lanewise.njit("void(f8[:, ::1], f8[::1])")(names["totals"])
    assert call_often(lanewise.njit(names["caller"]), 3) == 1 and not versions_of(totals)
    list(lanewise.njit(names["generator"])(floats(100, 3), floats(100)))  # its callees are not inlined
    assert len(versions_of(totals)) == 1
    assert call_often(totals, 3) == 2 and totals.explain(floats(100, 3), floats(100)).fast_path


def test_a_stock_caller_runs_a_version(tmp_path):
    names = functions_in(tmp_path)
    names["totals"] = lanewise.njit(names["totals"])
    numba.njit(names["caller"])(np.ones((100, 3)), out := np.zeros(100))
    assert (out == 3).all() and fast_code(names["totals"])


SCALE = 2.0


def test_a_later_version_has_the_globals_of_the_first(monkeypatch):
    @lanewise.njit("f8(f8[:, ::1])")
    def scaled(points):
        return (points * SCALE).sum()

    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert {scaled(np.ones((60 // columns * 10, columns))) for columns in (2, 3) for _ in range(20)} == {1200.0}


def test_the_cache_holds_every_version_and_changes_none(tmp_path):
    functions_in(tmp_path)
    program = """
import sys, kernel, lanewise, numpy as np
from lanewise.drivers.numba import recipes, versions
build, built = recipes.build_fast_version, []
recipes.build_fast_version = lambda *given: built.append(1) or build(*given)
kernel.totals = lanewise.njit(cache=True)(kernel.totals)
function = lanewise.njit(cache=True)(kernel.caller) if sys.argv[1] == "caller" else kernel.totals
for columns in sys.argv[2] * 20:
    function(np.ones((100, int(columns))), out := np.zeros(100))
    assert (out == int(columns)).all()
made = versions.versions_of(function.overloads[function.signatures[0]].library.recipe).made
print(len(built), *("fadd <" in str(each.library._get_module_for_linking()) for each in made))
"""

    def run(*arguments):
        return subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=tmp_path, text=True).split()

    assert run("totals", "23") == ["2", "True", "True"]
    assert run("totals", "32") == ["0", "True", "True"]
    assert run("caller", "3") == ["1", "True"]  # from a callee that is only in the cache


def test_numbas_own_cache_holds_none_of_our_code(tmp_path):
    names = functions_in(tmp_path)
    names["totals"] = lanewise.njit(names["totals"])
    stock = numba.njit(cache=True)(names["caller"])
    stock(floats(100, 2), floats(100))
    assert "lanewise" not in "".join(stock.inspect_llvm().values())
