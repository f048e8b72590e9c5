"""Slices, array expressions, reductions and masks."""

import itertools

import numba
import numpy as np
import pytest
from jitted import Pair, fast_code, floats, has_vector

import lanewise
from lanewise.drivers.numba import linkage
from lanewise.drivers.numba.arrays import loops, routines
from lanewise.drivers.numba.vector_math import load_vector_math
from lanewise.fuzz.numpy_style import batches, programs
from lanewise.ir.changes import Trusted
from lanewise.ir.patches import draft
from lanewise.transform.arrays import reference_counts


def test_rows_are_updated_without_allocating_or_counting_references():
    def eliminate(a):
        for k in range(len(a)):
            for i in range(k + 1, len(a)):
                a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]

    pair = Pair(eliminate)
    assert pair.agree(lambda: (floats(40, 40),)) is None
    assert "ZeroDivisionError" in pair.agree(lambda: (np.zeros((20, 20)),))
    assert "fsub <" in fast_code(pair.ours) and "@NRT_" not in fast_code(pair.ours)


def test_a_scratch_array_in_a_statement_stays_off_the_heap():
    def rotate(points, out):
        for i in range(len(points)):
            moved = np.empty(3)
            for k in range(3):
                moved[k] = points[i, 2 - k]
            moved *= 2
            out[i, : points.shape[1] + out.shape[1] - 20] = moved

    pair = Pair(rotate)
    assert pair.agree(lambda: (floats(50, 3), floats(50, 20))) is None
    assert "NRT_MemInfo_alloc" not in fast_code(pair.ours)


def test_sums_and_choices_make_no_array():
    def distances(points, centre, out):
        for i in range(len(points)):
            out[i] = np.sum((points[i] - centre) ** 2) + np.where(points[i] > centre, points[i], 1).sum()

    pair = Pair(distances)
    for columns in (3, 1):
        assert pair.agree(lambda n=columns: (floats(50, 3), floats(n), floats(50))) is None
    assert "NRT_MemInfo_alloc" not in fast_code(pair.ours)


def test_the_body_of_a_prange_gets_our_loops():
    def lower_rows(table, out):
        for i in numba.prange(len(table)):
            table[i, 1:] -= out[1:]
            table[i, 0] = table[i].argmax()

    pair = Pair(lower_rows, parallel=True)
    assert pair.agree(lambda: (floats(50, 40), floats(40))) is None
    assert linkage.OUT_OF_LINE in pair.ours.inspect_llvm(pair.ours.signatures[0])


@pytest.mark.parametrize("mode", routines.MODES)
def test_the_convolution_is_numpys(mode):
    for lengths in itertools.product(range(1, 8), repeat=2):
        a, v = (np.random.default_rng(lengths).integers(1, 99, 9)[-each:] * 1.0 for each in lengths)
        assert np.array_equal(routines.convolved(a, v, routines.MODES.index(mode)), np.convolve(a, v, mode))


def test_overlap_broadcasting_and_errors_are_numbas():
    def blend(a, b):
        t = b * 2
        a += t - a
        return a

    def shifted(by):
        whole = floats(60)
        return whole[1:51], whole[by : by + 50]

    pair = Pair(blend)
    for by in range(3):
        assert pair.agree(lambda by=by: shifted(by)) is None
    assert pair.agree(lambda: (floats(50), floats(1))) is None
    with pytest.raises(ValueError, match="unable to broadcast"):
        pair.ours(floats(50), floats(7))


def test_an_expression_moves_past_no_store_and_out_of_no_try():
    def stale(a, b):
        t = a * 2
        a[0] = -1
        b += t

    def caught(a, b):
        try:
            a += a * b
            a[0] = -1
        except Exception:
            return 1
        return 0

    Pair(stale).agree(lambda: (floats(50), floats(50)))
    Pair(caught).agree(lambda: (floats(50), floats(7)))


def test_reductions_keep_nans_ties_and_zeros():
    def flat(function, values):
        try:
            return repr(function(values))
        except ValueError as error:
            return repr(error)

    def summary(a):
        return a.max(), np.min(a), np.nanmax(a), np.nanmin(a), a.argmax(), np.argmin(a), a.any(), np.all(a)

    pair, random = Pair(summary), np.random.default_rng(1)
    for kinds in [0.0, -0.0], [np.nan], [np.nan, 0.0, -0.0], [1.0, 2.0, -3.0], [*range(1, 99), np.nan]:
        for count in range(100):
            values = random.choice(kinds, count)
            assert flat(pair.ours, values) == flat(pair.stock, values)
    assert has_vector(pair.ours, "fcmp")


@pytest.mark.skipif(not load_vector_math(), reason="glibc's libmvec is not installed")
def test_only_fastmath_calls_the_vector_library():
    values, exact, loose = floats(100) / 50, *(lanewise.njit(fastmath=it)(lambda a: np.exp(a)) for it in (False, True))
    assert np.allclose(loose(values), exact(values), 1e-14, 0)
    assert ["@_ZGV" in fast_code(each) for each in (exact, loose)] == [False, True]


def test_the_fuzzer_catches_a_missing_overlap_test(monkeypatch):
    program = programs.Program(
        "def program(a, b, c, k):\n    a[1:] += b[:-1] * 2\n    return k,\n", 1, (programs.Parameter("f8", "C"),) * 3
    )
    assert batches.check(program)[1] is None
    monkeypatch.setattr(loops.Nest, "may_write", lambda self, *_: self._all([]))
    assert batches.check(program)[1].startswith("wrong result")


def test_views_of_a_new_array_are_not_counted_and_the_fuzzer_sees_a_leak(monkeypatch):
    text = "def program(a, b, c, k):\n    a = a.copy()\n    for i in range(len(a)):\n        row = a[i]\n        k += row.argmax()\n        k += row.argmin()\n    return k,\n"
    program, cancelled = programs.Program(text, 2, (programs.Parameter("f8", "C"),) * 3), reference_counts._cancelled
    loans = []
    monkeypatch.setattr(reference_counts, "_cancelled", lambda *given: loans.append(1) or cancelled(*given))
    assert batches.check(program)[1] is None and loans

    def leaky(session, loan):
        with draft(session.function) as patch:
            for each in loan.releases:
                each.erase()
        return Trusted("leak", patch)

    monkeypatch.setattr(reference_counts, "_cancelled", leaky)
    assert "1 leaked" in batches.check(program)[1]


def test_a_tiny_table_beside_long_arrays_is_unrolled():
    def smooth(values, taps, out):
        for i in range(len(out)):
            for k in range(len(taps)):
                out[i] += values[i + k] * taps[k]

    pair = Pair(smooth)
    assert pair.agree(lambda: (floats(103), floats(3), floats(100))) is None
    assert "taps.shape[0] == 3" in pair.ours.explain()
    assert pair.agree(lambda: (floats(109), floats(9), floats(100))) is None


def test_generated_programs_agree_with_numba():
    drawn = map(programs.generate, range(200))
    quick = [each for each in drawn if each.rank == 1 and "] = " not in each.text and " > " in each.text][:1]
    for reached, failure in map(batches.check, quick):
        assert reached and not failure


def test_a_variable_that_changes_in_a_loop_may_stand_twice_in_an_expression():
    def squares(a):
        for _ in range(2):
            result = a * a
            a = a.copy()
        return result

    assert Pair(squares).agree(lambda: (floats(20),)) is None
