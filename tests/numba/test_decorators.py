"""`lanewise.jit` and `lanewise.njit` stand in for Numba's, and leave Numba as it was."""

import math
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from jitted import floats, has_vector
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

import lanewise
from lanewise.drivers.numba import inlining, recipes, switch


def inverses(values, out):
    for i in range(values.shape[0]):
        out[i] = 1 / values[i]


def is_ours(function):
    """Run `inverses`. Numba leaves it scalar, for the sake of ZeroDivisionError."""
    values, out = floats(50), np.zeros(50)
    function(values, out)
    assert np.array_equal(out, 1 / values)
    return has_vector(function, "fdiv")


def test_stock_functions_stay_as_they_were():
    def body(function):
        text = next(iter(function.inspect_llvm().values()))
        return re.sub(r"v\d+B|B\dv\d+|\d{6,}", "", text[text.index("define") :].partition("\n}")[0])

    before, after = numba.njit(inverses), numba.njit(inverses)
    assert not is_ours(before)
    assert is_ours(lanewise.njit(inverses))
    assert not is_ours(after)
    assert body(before) == body(after)


@pytest.mark.parametrize("signature", ["void(f8[::1], f8[::1])", [numba.void(numba.f8[:], numba.f8[:])]], ids=str)
def test_signatures_compile_at_once_and_close_the_function(signature):
    function = lanewise.jit(signature, nopython=True, nogil=True)(inverses)
    assert len(function.signatures) == 1
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_ours, function).result()
    with pytest.raises(TypeError, match="No matching definition"):
        function(np.ones(3, np.int8), np.ones(3))


def test_options_reach_numba():
    class Own(Compiler):
        used = False

        def define_pipelines(self):
            Own.used = True
            return super().define_pipelines()

    options = {"fastmath": {"arcp"}, "nogil": True, "boundscheck": True, "inline": "never", "locals": {"i": numba.i4}}
    ours, stock = (jit(pipeline_class=Own, **options)(inverses) for jit in (lanewise.njit, numba.njit))
    assert (ours.targetoptions, ours.locals) == (stock.targetoptions, stock.locals)
    ours(np.ones(3), np.ones(3))
    assert Own.used


def test_fastmath_regroups_sums():
    @lanewise.njit(fastmath=True)
    def energy(points):
        total = 0.0
        for i in range(points.shape[0]):
            total += 1 / (points[i, 0] + points[i, 1])
        return total

    assert energy(floats(99, 2)) == pytest.approx(energy.py_func(floats(99, 2)), rel=1e-12)
    assert has_vector(energy, "fadd")


def test_mistakes_get_numbas_errors():
    with pytest.raises(TypeError, match="not a function"):
        lanewise.njit(math)
    with pytest.raises(TypeError, match="already jitted"):
        lanewise.njit(numba.njit(inverses))
    with pytest.raises(KeyError, match="fastmaths"):
        lanewise.njit(fastmaths=True)(inverses)(np.ones(1), np.ones(1))
    with pytest.raises(numba.TypingError):
        lanewise.njit(inverses)("text", 1)


@pytest.mark.parametrize("inline", ["never", "always"])
def test_calls_go_both_ways(inline):
    half = numba.njit(lambda x: x / 2)

    @lanewise.njit(inline=inline)
    def halves(values):
        for i in range(values.shape[0]):
            values[i] = half(values[i])

    @numba.njit
    def twice(values):
        halves(values)
        halves(values)

    twice(values := floats(50))
    assert np.array_equal(values, floats(50) / 4)


def test_recursion_generators_and_object_mode():
    @lanewise.njit("i8(i8)")
    def subsets(n):
        total = 1
        for smaller in range(n):
            total += subsets(smaller)
        return total

    @lanewise.njit
    def squares(n):
        for i in range(n):
            yield i * i

    assert subsets(10) == 1024
    assert list(squares(4)) == [0, 1, 4, 9]
    assert lanewise.jit(forceobj=True)(lambda text: text.format(1))("{}!") == "1!"


def test_it_can_be_switched_off(monkeypatch):
    assert type(lanewise.njit(lanewise=False)(inverses)) is CPUDispatcher
    monkeypatch.setenv("LANEWISE_DISABLE", "0")
    assert type(lanewise.jit(inverses)) is not CPUDispatcher
    monkeypatch.setenv("LANEWISE_DISABLE", "1")
    assert type(lanewise.jit(inverses)) is CPUDispatcher


def test_ufuncs_stay_stock_and_may_call_ours():
    third = lanewise.njit(lambda x: x / 3)
    assert np.array_equal(numba.vectorize(["f8(f8)"])(lambda x: third(x))(floats(9)), floats(9) / 3)
    assert not hasattr(lanewise, "vectorize")


def test_an_untested_numba_gives_stock_code_and_one_warning(monkeypatch):
    monkeypatch.setattr(switch, "TESTED_VERSIONS", ((0, 1),))
    switch._is_tested.cache_clear()
    try:
        with pytest.warns(lanewise.LanewiseWarning, match="tested with Numba 0.1, not") as said:
            made = [lanewise.njit(inverses), lanewise.njit(cache=False)(inverses)]
    finally:
        switch._is_tested.cache_clear()
    assert [type(each) for each in made] == [CPUDispatcher] * 2
    assert [each.filename for each in said] == [__file__]


def test_a_fault_of_ours_gives_stock_code_and_one_warning(monkeypatch):
    monkeypatch.setattr(recipes, "build_fast_version", lambda *_: 1 // 0)
    with pytest.raises(lanewise.InternalError, match="inverses"):
        is_ours(lanewise.njit(inverses))
    monkeypatch.delenv("LANEWISE_STRICT")
    with warnings.catch_warnings(record=True, action="always") as said:
        assert not is_ours(lanewise.njit(inverses))
    (message,) = [str(each.message) for each in said if each.category is lanewise.LanewiseWarning]
    assert "inverses gets Numba's own code" in message


def test_without_numba_the_error_says_what_to_install():
    program = "import sys; sys.modules['numba'] = None; import lanewise; lanewise.optimize; lanewise.{}"
    for name in ("njit", "compare"):
        done = subprocess.run([sys.executable, "-c", program.format(name)], capture_output=True, text=True)
        assert "pip install numba" in done.stderr.splitlines()[-1]


def test_a_function_without_a_loop_is_compiled_once():
    @lanewise.njit
    def width(kind):
        if kind == 1:
            return np.empty(1).size
        if kind == 2:
            return 2
        raise ValueError("no such kind")

    assert width(2) == 2
    assert "it has no loop" in width.explain()


@pytest.mark.parametrize(("levels", "is_inlined"), [(1, True), (4, False)])
def test_calls_that_multiply_at_each_level_are_not_inlined_without_end(monkeypatch, levels, is_inlined):
    def thrice(callee):
        def caller(values, out):
            callee(values, out)
            callee(out, values)
            callee(values, out)

        return lanewise.njit(caller)

    monkeypatch.setattr(inlining, "_MAX_LINES", 1000)
    function = lanewise.njit(inverses)
    for _ in range(levels):
        function = thrice(function)
    values, out = np.full(9, 4.0), np.zeros(9)
    function(values, out)
    assert np.all(out == 0.25)
    assert ("Numba's own code" not in function.explain()) is is_inlined
