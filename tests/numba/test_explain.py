"""`f.explain()` and `lanewise.compare`."""

import math
from types import ModuleType

import numba
import numpy as np
import pytest
from jitted import floats

import lanewise


def said_of(explanation, source):
    """The notes under the line that holds `source`."""
    lines = explanation.splitlines()
    following = lines[next(at for at, line in enumerate(lines) if source in line) + 1 :]
    end = next((at for at, line in enumerate(following) if line[:5].strip()), None)
    return "\n".join(following[:end])


@lanewise.njit
def scale(points, out, factor=2.0):
    for i in range(points.shape[0]):
        for k in range(points.shape[1]):
            out[i, k] = factor / math.sqrt(points[i, k])


def test_guards_lines_and_the_path_that_arguments_take():
    points = floats(100, 3)
    fast = scale.explain(points, out=floats(100, 3))
    assert fast.fast_path and "These arguments take the fast path" in fast
    assert "points.shape[1] == 3" in fast and "points does not overlap out" in fast
    assert "iterations of the loop run side by side" in said_of(fast, "for i in")
    slow = scale.explain(points[:, :2].copy(), floats(100, 3))
    assert slow.fast_path is False and "points.shape[1] is 2" in slow
    assert "points overlaps out" in scale.explain(points, points)
    assert scale.explain().fast_path is None
    assert len(scale.signatures) == 1 and np.array_equal(points, floats(100, 3))


def test_a_signature_with_any_strides_expects_dense_rows():
    @lanewise.njit("void(f8[:, :], f8[:])")
    def ratios(pairs, out):
        for i in range(out.size):
            out[i] = pairs[i, 0] / pairs[i, 1]

    assert ratios.explain(floats(50, 2), floats(50)).fast_path
    pairs, out = floats(50, 3)[:, :2], np.zeros(50)
    assert "pairs.strides[0] is 24" in ratios.explain(pairs, out)
    ratios(pairs, out)
    assert np.array_equal(out, pairs[:, 0] / pairs[:, 1])


def test_reasons_and_advice():
    @lanewise.njit
    def slow(a, order, out):
        for i in range(a.shape[0]):
            out[i] = a[i] * 0.1
        for j in range(a.shape[0]):
            print(a[j])
        n = 0
        while order[n]:
            n = order[n]
        return n

    said = slow.explain(floats(50, dtype=np.float32), np.zeros(50, np.int64), floats(50, dtype=np.float32))
    assert "a float64 constant widens float32 work" in said_of(said, "a[i] * 0.1")
    assert "+ " in said_of(said, "a[i] * 0.1") + said_of(said, "for i in")
    assert "loop not vectorized: it calls into Python" in said_of(said, "for j in")
    assert "nothing counts its iterations" in said_of(said, "while order") + said_of(said, "n = order[n]")


def test_explain_with_nothing_to_say():
    function = lanewise.njit(lambda größe: größe + 1)
    with pytest.raises(ValueError, match="not compiled yet"):
        function.explain()
    assert "Numba's own code: it has no loop" in function.explain(1)
    with pytest.raises(TypeError, match="too many"):
        function.explain(1, 2)


def test_compare_works_on_copies():
    points, out = floats(100, 3), floats(100, 3)
    found = lanewise.compare(scale, points, out)
    assert found and found.differences == () and found.speedup == found.stock_seconds / found.seconds
    assert str(found).startswith("same results; Numba ")
    assert np.array_equal(out, floats(100, 3))


def test_compare_keeps_overlap_and_random_numbers():
    @numba.njit
    def where(a, b, log):
        log[0] = np.random.random()  # both runs draw the same
        a[1] = 0
        return 1 / b[0]  # raises only while the copies overlap

    values = floats(9)
    assert lanewise.compare(where, values, values[1:], np.zeros(1)).differences == ()
    with pytest.raises(TypeError, match="not function"):
        lanewise.compare(where.py_func, values, values, values)


def test_compare_names_the_argument_that_differs():
    function = lanewise.njit(lambda a, b: b.fill(1))
    function(floats(3), floats(3))
    function.py_func = lambda a, b: b.fill(2)
    assert lanewise.compare(function, floats(3), floats(3)).differences == ("b",)


def test_compare_leaves_an_instance_of_a_jitclass_as_it_was():
    @numba.experimental.jitclass([("counts", numba.float64[:])])
    class Tally:
        def __init__(self):
            self.counts = np.zeros(3)

    def bump(tally):
        tally.counts[1] += 1
        return tally.counts[1]

    assert lanewise.compare(lanewise.njit(bump), tally := Tally())
    assert not tally.counts.any()


def test_compare_reaches_callees_through_modules_and_arguments():
    library, callee = ModuleType("library"), lanewise.njit(lambda x: x + 1)
    callee(1)
    library.callee, callee.py_func = callee, lambda x: x + 2
    assert not lanewise.compare(lanewise.njit(lambda x: library.callee(x)), 1)
    assert not lanewise.compare(lanewise.njit(lambda f, x: f(x)), callee, 1)


def test_a_generator_is_explained():
    @lanewise.njit
    def each(values):
        for value in values:  # noqa: UP028
            yield value

    assert str(each.explain(floats(3))).startswith("each(array(float64")


def test_compare_notices_wrong_code():
    function = lanewise.njit(lambda x: x + 1)
    function(1)
    function.py_func = lambda x: x // 0
    found = lanewise.compare(function, 1)
    assert not found and str(found).startswith("DIFFERENT: the result, the exception")
