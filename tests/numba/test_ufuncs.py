"""`vectorize` and `guvectorize` under `install`."""

import math
import runpy

import numba
import numpy as np
import pytest
from jitted import floats

import lanewise
from lanewise.drivers.numba import recipes, stages, versions
from lanewise.drivers.numba.ufuncs import attempts
from lanewise.fuzz.numpy_style import ufuncs


def both(decorator, function):
    stock = decorator(function)
    lanewise.install()
    try:
        return stock, decorator(function)
    finally:
        lanewise.uninstall()


def versions_of(function):
    """The text of each that was built for the latest ufunc of that Python function."""
    *_, latest = (each for each in versions._LOADED.values() if each.recipe.title == function.__qualname__)
    return [str(each.library._get_module_for_linking()) for each in latest.made if each.library]


def outcome(ufunc, *arguments):
    said = []
    with np.errstate(all="call", call=lambda flag, _: said.append(flag)):
        try:
            return np.asarray(ufunc(*arguments)).tobytes(), said
        except ValueError as error:
            return str(error), said


def test_flags_and_errors_are_numbas(monkeypatch):
    def rounds(x, limit):
        if x == 7:
            raise ValueError("seven")
        return math.sqrt(x) / limit if x > limit else x * x

    monkeypatch.setattr(attempts, "REST", 0)
    stock, ours = both(numba.vectorize(["f8(f8, f8)"]), rounds)
    for odd in (1.0, -1.0, np.nan, np.inf, 7.0, -1e200, 1e-200):
        for limit in (0.5, 0.0, -2.0):
            values = floats(500)
            values[300] = odd
            assert outcome(ours, values, limit) == outcome(stock, values, limit)
    assert "x double>" in versions_of(rounds)[0]


def test_an_output_that_is_an_input_is_written_once():
    def blend(x, y):
        return x / y + x

    values, (stock, ours) = floats(600), both(numba.vectorize(["f8(f8, f8)"]), blend)
    ours(values, values)
    values[400] = 0
    for use in (lambda it, v: it(v, v, v), lambda it, v: it.reduce(v), lambda it, v: it.accumulate(v)):
        assert outcome(use, ours, values.copy()) == outcome(use, stock, values.copy())


def add_inverses(row, out):
    for k in range(len(row)):
        out[k] += 1 / row[k]


def draw(row, out):
    for k in range(len(row)):
        out[k] = np.random.random() / row[k]


def spoil(row, out):
    for k in range(len(row)):
        out[k], row[k] = 1 / row[k], 2 * row[k]


def results_with_a_flag(function):
    for ufunc in both(numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)"), function):
        rows, out = floats(20, 30), np.ones((20, 30))
        rows[9, 9] = 0
        SEED(1)
        yield outcome(ufunc, rows, out), rows.tobytes()


SEED = numba.njit(lambda seed: np.random.seed(seed))


@pytest.mark.parametrize("function", [add_inverses, draw, spoil])
def test_a_kernel_that_cannot_be_repeated_is_not_attempted(function):
    wanted, got = results_with_a_flag(function)
    assert got == wanted and not versions_of(function)


def test_attempting_it_anyway_gives_a_wrong_result(monkeypatch):
    monkeypatch.setattr(stages, "can_be_repeated", lambda *_: True)
    wanted, got = results_with_a_flag(add_inverses)
    assert got != wanted


def test_the_fuzzer_catches_that_too(monkeypatch):
    text = next(each for each in map(ufuncs.generate, range(999)) if "+= t" in each and "sqrt" in each and "/" in each)
    assert ufuncs.difference(text) is None
    monkeypatch.setattr(stages, "can_be_repeated", lambda *_: True)
    assert ufuncs.difference(text).startswith("wrong result")


def test_rows_become_lanes():
    def length(point, scale, out):
        total = 0.0
        for each in point:
            total += each * each
        out[0] = math.sqrt(total) / scale

    stock, ours = both(numba.guvectorize(["f8[:], f8, f8[:]"], "(n),()->()"), length)
    for points in (floats(5000, 3), floats(5000, 4)[::-1, :3], floats(2, 3)):
        assert outcome(ours, points, 3.0) == outcome(stock, points, 3.0)
    assert "fdiv <" in versions_of(length)[0]


def test_worker_threads_ask_for_a_version():
    def invert(row, out):
        for k in range(len(row)):
            out[k] = 1 / row[k]

    _, ours = both(numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)", target="parallel"), invert)
    assert np.array_equal(ours(rows := floats(8, 300)), 1 / rows) and "fdiv <" in versions_of(invert)[0]


def test_a_cached_gufunc_builds_nothing_and_leaves_numbas_files_alone(tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text("def scale(row, out):\n    out[:] = row / row[0]\n")
    scale, rows = runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["scale"], floats(200, 3)
    for _ in range(2):
        for ufunc in both(numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)", cache=True), scale):
            assert np.array_equal(ufunc(rows), rows / rows[:, :1])
        assert versions_of(scale)
        monkeypatch.setattr(recipes, "build_fast_version", None)
        monkeypatch.setattr(versions, "_LOADED", {})
    assert len([each for each in tmp_path.rglob("*.nbi") if "lanewise" not in each.name]) == 2
