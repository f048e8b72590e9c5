"""Calls that keep missing the guard."""

import runpy

import numba
import numpy as np
from jitted import floats

import lanewise
from lanewise.drivers.numba import versions

SOURCE = """
def totals(points, out):
    for i in range(len(points)):
        for k in range(points.shape[1]):
            out[i] += points[i, k]
"""


def call_often(function, columns):
    points, out, calls = np.floor(floats(100, columns)), np.zeros(100), versions.PATIENCE + 2
    for _ in range(calls):
        function(points, out)
    assert np.array_equal(out, calls * points.sum(1))
    return len(next(iter(function.versions.values())).results)


def test_a_few_more_versions_are_made_also_of_a_cached_function(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 2)
    (tmp_path / "kernel.py").write_text(SOURCE)
    totals = runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["totals"]
    assert call_often(lanewise.njit(cache=True)(totals), 2) == 1
    function = lanewise.njit(cache=True)(totals)
    assert [call_often(function, columns) for columns in (2, 3, 2, 4)] == [1, 2, 2, 2]
    assert function.stats.cache_hits
    assert [function.explain(floats(100, each), floats(100)).fast_path for each in (3, 4)] == [True, False]


def test_numbas_own_cache_holds_none_of_our_code(tmp_path):
    (tmp_path / "kernel.py").write_text(SOURCE + "def caller(points, out):\n    totals(points, out)\n")
    caller = runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["caller"]
    caller.__globals__["totals"] = lanewise.njit(caller.__globals__["totals"])
    stock = numba.njit(cache=True)(caller)
    stock(floats(100, 2), floats(100))
    assert "lanewise" not in "".join(stock.inspect_llvm().values())
