"""Our code does what Numba's does: the same bits, the same exceptions, the same writes before an exception."""

import math

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jitted import Pair, floats, has_vector

from lanewise.transform.arrays import scratch_arrays

COUNTS = (100, 0, 1, 7, 8, 9, 33)  # the first call decides what the fast path expects


def normalize(points, out):
    for i in range(points.shape[0]):
        total = 0.0
        for k in range(points.shape[1]):
            total += points[i, k] * points[i, k]
        length = math.sqrt(total)
        for k in range(points.shape[1]):
            out[i, k] = points[i, k] / length


@pytest.fixture(scope="module")
def pair():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEWISE_STRICT", "1")
        made = Pair(normalize)
        made.agree(lambda: (floats(100, 3), floats(100, 3)))
    assert has_vector(made.ours, "fdiv")
    return made


@pytest.mark.parametrize("columns", [3, 0, 1, 4])
def test_any_shape(pair, columns):
    for rows in COUNTS:
        pair.agree(lambda rows=rows: (floats(rows, columns), floats(rows, columns)))


@given(st.integers(0, 40), st.integers(-125, 125))
@settings(max_examples=200)
def test_overlapping_arguments(pair, rows, shift):
    def arguments():
        memory = floats(400)
        return [memory[start : start + 3 * rows].reshape(rows, 3) for start in (130, 130 + shift)]

    pair.agree(arguments)


def test_fortran_order(pair):
    for rows in COUNTS:
        pair.agree(lambda rows=rows: (floats(3, rows).T, floats(3, rows).T))


def test_views_with_any_strides(pair):
    def reversed_onto_itself():
        points = floats(50, 3)
        return points[::-1], points[:, ::-1]

    def onto_one_row():
        return floats(50, 3, step=2), np.lib.stride_tricks.as_strided(row, (50, 3), (0, 8))

    pair.agree(lambda: (floats(100, 5)[:, :3], floats(100, 5)[:, :3]))
    pair.agree(lambda: (floats(50, 3, step=2), floats(50, 3, step=3)))
    pair.agree(lambda: (floats(50, 3)[::-1], floats(50, 3)[::-1]))
    pair.agree(reversed_onto_itself)
    rows = []
    for function in (pair.stock, pair.ours):
        rows.append(row := np.zeros(3))
        function(*onto_one_row())
    assert rows[0].tobytes() == rows[1].tobytes()


@pytest.mark.parametrize("row", [0, 1, 7, 8, 20, 47, 48, 49])
def test_division_by_zero_leaves_the_same_writes(pair, row):
    def arguments():
        points = floats(50, 3)
        points[row] = 0
        return points, floats(50, 3)

    assert "ZeroDivisionError" in pair.agree(arguments)


def test_numpy_error_model_divides_by_zero():
    def arguments():
        points = floats(50, 3)
        points[9] = 1e-200, -1e-200, 1e-300
        return points, floats(50, 3)

    assert Pair(normalize, error_model="numpy").agree(arguments) is None


def test_an_exception_in_the_middle_of_an_iteration():
    def checked(values, first, second):
        for i in range(values.shape[0]):
            first[i] = math.sqrt(abs(values[i])) / 3
            if values[i] < 0:
                raise ValueError("negative at", i)
            second[i] = first[i] / (values[i] + 1)

    def arguments(at):
        values = floats(100)
        values[at:] *= -1
        return values, floats(100), floats(100)

    pair = Pair(checked)
    assert pair.agree(lambda: arguments(100)) is None
    assert has_vector(pair.ours, "fdiv")
    for at in (0, 3, 16, 17, 99):
        assert pair.agree(lambda at=at: arguments(at)) == f"ValueError('negative at', {at})"


def test_bounds_checks():
    pair = Pair(normalize, boundscheck=True)
    assert pair.agree(lambda: (floats(100, 3), floats(100, 3))) is None
    assert has_vector(pair.ours, "fdiv")
    for shape in ((0, 3), (5, 3), (16, 3), (99, 3), (100, 2)):
        assert "IndexError" in pair.agree(lambda shape=shape: (floats(100, 3), floats(*shape)))


def test_negative_indices_wrap_around():
    def shifted(values, order, shift, out):
        for i in range(out.shape[0]):
            out[i] = math.sqrt(values[i + shift]) / values[order[i]]

    pair = Pair(shifted)
    for shift in (5, 0, -1, -30):
        pair.agree(lambda shift=shift: (floats(100), floats(60, dtype=np.int64) % 150 - 75, shift, floats(60)))
    assert has_vector(pair.ours, "fdiv")


def test_a_search_reads_nothing_past_its_array():
    def first_above(values, limit, count):
        for i in range(count):
            if math.sqrt(values[i]) / 3 > limit:
                return i
        return -1

    pair = Pair(first_above)
    for limit, count in ((100.0, 100), (4.6, 100), (4.6, 1 << 40), (0.0, 1 << 40)):
        pair.agree(lambda limit=limit, count=count: (floats(100), limit, count))


def test_sums_keep_their_order_and_scatters_may_collide():
    def spread(values, cells, grid):
        total = 0.0
        for i in range(values.shape[0]):
            weight = 1 / math.sqrt(values[i])
            grid[cells[i]] += weight
            total += weight
        return total

    pair = Pair(spread)
    for count in COUNTS:
        pair.agree(lambda count=count: (floats(count), floats(count, dtype=np.int64) % 5, floats(20)))
    assert has_vector(pair.ours, "fdiv")


def test_inner_loops_of_differing_length():
    def escape(seeds, steps):
        for i in range(seeds.shape[0]):
            x, n = 0.0, 0
            while x < 1000 and n < 50:
                x = x * x + seeds[i] * 0.01
                n += 1
            steps[i] = n

    pair = Pair(escape)
    for count in COUNTS:
        pair.agree(lambda count=count: (floats(count), floats(count, dtype=np.int32)))
    assert has_vector(pair.ours, "fmul")


def test_scratch_arrays_leave_the_heap_unless_they_escape():
    def cross_products(a, b, out):
        kept = np.zeros(3)
        for i in range(a.shape[0]):
            cross = np.empty(3)
            for k in range(3):
                cross[k] = a[i, (k + 1) % 3] * b[i, (k + 2) % 3] - a[i, (k + 2) % 3] * b[i, (k + 1) % 3]
            out[i] = cross[0] * cross[1] + cross[2]
            kept[i % 3] = out[i]
        return kept

    pair = Pair(cross_products)
    for count in COUNTS:
        pair.agree(lambda count=count: (floats(count, 3), floats(count, 3, step=1)[::-1].copy(), floats(count)))
    assert str(pair.ours.explain()).count("24 bytes is kept off the heap") == 1


def test_a_temporary_of_any_size_leaves_the_heap_where_it_is_small(monkeypatch):
    def spreads(a, out):
        for i in numba.prange(len(a)):
            steps = a[i, 1:] - a[i, :-1]
            out[i] = np.sum(steps * steps[::-1])

    def remembers(a, out):
        last = np.zeros(a.shape[1])
        for i in range(len(a)):
            row = a[i] * 2
            out[i] = row[0] - last[1]
            last = row

    moved, move = [], scratch_arrays._move_if_small
    monkeypatch.setattr(scratch_arrays, "_move_if_small", lambda *given: moved.append(1) or move(*given))
    for function, moves in (remembers, False), (spreads, True):
        pair = Pair(function, parallel=moves)
        for columns in 40, 257, 258, 600:
            assert pair.agree(lambda columns=columns: (floats(30, columns), floats(30))) is None
        assert bool(moved) == moves


def test_numbas_array_functions_are_inlined():
    def volumes(a, b, out):
        for i in range(a.shape[0]):
            out[i] = np.sum(np.cross(a[i], b[i]) * a[i - 1])

    pair = Pair(volumes)
    pair.agree(lambda: (floats(100, 3), floats(101, 3), floats(100)))
    assert "ValueError" in pair.agree(lambda: (floats(100, 4), floats(100, 4), floats(100)))
    assert "allocated in each iteration" not in pair.ours.explain()


def test_a_stencil_on_bytes():
    def blur(image, out):
        for y in range(1, image.shape[0] - 1):
            for x in range(1, image.shape[1] - 1):
                total = 0
                for k in range(3):
                    total += image[y, x + k - 1] * (k + 2) + image[y + k - 1, x]
                out[y, x] = min(abs(total - 900), 255)

    pair = Pair(blur)
    for width in (100, 3, 34, 35, 65):
        pair.agree(lambda width=width: (floats(20, width, dtype=np.uint8), floats(21, width, dtype=np.uint8)))
    assert "run side by side" in pair.ours.explain()


def test_arithmetic_on_bytes_is_narrowed():
    def mix(a, b, out):
        for i in range(a.shape[0]):
            for c in range(3):
                out[i, c] = min((a[i, c] * a[i, 3] + b[i, c] * 3 + 127) // 255, 255)
            out[i, 3] = abs(np.int64(a[i, 3]) - b[i, 3])

    def arguments(count):
        a, b = np.random.default_rng(0).choice(np.uint8([0, 1, 127, 128, 254, 255]), (2, count, 4))
        return a, b, floats(count, 4, dtype=np.uint8)

    pair = Pair(mix)
    for count in (1000, *COUNTS):
        pair.agree(lambda count=count: arguments(count))
    assert has_vector(pair.ours, r"mul(?=[a-z ]*<\d+ x i(16|32)>)")


def test_prange_runs_our_code():
    def lengths(points, out):
        count = 0
        for i in numba.prange(points.shape[0]):
            out[i] = 1 / math.sqrt(points[i, 0] ** 2 + points[i, 1] ** 2 + points[i, 2] ** 2)
            count += points[i, 0] > 100
        return count

    pair = Pair(lengths, parallel=True)
    for count in COUNTS:
        pair.agree(lambda count=count: (floats(count, 3), floats(count)))
    assert "run side by side" in pair.ours.explain()


def test_clamped_fields_of_which_some_are_alike():
    def spread(wide, narrow, out):
        for i in range(len(narrow) - 1, -1, -1):
            a, b = np.int32(wide[i]), np.int32(narrow[i])
            strong, plain = min(max(np.int32(a * 70 - b), 0), 255), min(max(np.int32(a - b), 0), 255)
            out[6 * i] = out[6 * i + 3] = out[6 * i + 5] = strong
            out[6 * i + 1] = out[6 * i + 4] = plain
            out[6 * i + 2] = min(max(np.int32(a * 3 - b), 0), 255)

    Pair(spread).agree(lambda: (floats(99, dtype=np.int16), floats(99, dtype=np.uint8), floats(594, dtype=np.uint8)))
