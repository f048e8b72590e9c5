"""Compiles one function three times: checked and unoptimized, with stock Numba, and with lanewise."""

from __future__ import annotations

import inspect
import re
import signal
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np

import lanewise
from lanewise.drivers.numba.shapes import parameter_values
from lanewise.drivers.numba.versions import versions_of
from lanewise.fuzz.source import numba_runs, pages
from lanewise.fuzz.source.batches import Failure, Subject, Verdict
from lanewise.fuzz.source.inputs import LAYOUTS, ROOM, Input
from lanewise.fuzz.source.model import SCALARS, Array, Program
from lanewise.fuzz.source.numba_runs import GLOBALS, Call, View, difference, observe
from lanewise.fuzz.source.printing import Python
from lanewise.llvm.isolation import Crash, isolated
from lanewise.session import Session

_SECONDS_TO_COMPILE, _SECONDS_TO_RUN = 60, 15  # of CPU time. Calls that keep missing the guard build another version.
_MAX_ROWS = 420
_NUMBA_FAILS = RuntimeError  # its own analyses give up on a few valid functions, which then test nothing


def warm_up() -> None:
    """Numba loads most of itself when it first compiles."""

    def first(values: Any) -> Any:
        for i in range(len(values)):
            values[i] = np.sqrt(np.zeros(2)[1])

    for njit in numba.njit, lanewise.njit:
        njit(first)(np.ones(2))


def check(subject: Subject, preamble: str) -> Verdict:
    """To be run in a process of its own. `preamble` gives a saved failure this process's settings."""
    program, inputs = subject
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_TO_COMPILE)
    try:
        checked = _checked(program)
    except _NUMBA_FAILS:
        return Verdict()
    cases = [(each, call) for each in inputs if (call := _settle(program, checked, each))]
    cases = [each for each in cases if _types(each[1]) == _types(cases[0][1])]  # others would be compiled afresh
    if not cases:
        return Verdict()
    first_input, first = cases[0]

    def failure(kind: str, detail: str, input: Input, call: Call, is_ours: bool = True) -> Failure:
        text = _reproducer(program, preamble, first, call)
        return Failure(kind, detail, [first_input, input], text, is_ours)

    stock, ours = (_decorated(program, njit, Python(program, checked=False)) for njit in (numba.njit, lanewise.njit))
    try:
        stock._compile_for_args(*first.arguments()[0])
    except _NUMBA_FAILS:
        return Verdict()
    try:
        changes = _compile_and_list_changes(ours, first)
    except lanewise.InternalError as error:
        return Verdict(failure=failure("the compiler fails", str(error), first_input, first))
    verdict = Verdict(len(cases), changes)
    for input, call in cases if _compare(ours, stock, [call for _, call in cases]) else ():
        if found := _compare(ours, stock, [call]):
            # Where LLVM's own passes change what stock Numba gives, neither result is the promised one.
            is_ours = not (stock_fault := _compare(stock, checked, [call])) or "flag" in stock_fault[0]
            if not verdict.failure or (is_ours and (not verdict.failure.is_ours or "flag" not in found[0])):
                verdict = verdict._replace(failure=failure(*found, input, call, is_ours))
            if is_ours and "flag" not in found[0]:  # a flag is the least of failures, and must hide no other
                break
    return verdict


def _decorated(program: Program, njit: Callable[..., Any], printer: Python, **options: object) -> Any:
    names = {**GLOBALS, "njit": partial(njit, **options)}
    if printer.checked:  # a call, or even unoptimized code takes `abs(a - b)` as if the difference could not wrap
        names["abs"] = njit(lambda x: abs(x))
    exec(f"@njit({program.options})\n{printer.function()}", names)
    return names[program.name]


def _checked(program: Program) -> Any:
    function = _decorated(program, numba.njit, Python(program, checked=True), boundscheck=True, _dbg_optnone=True)
    arrays = [
        numba.types.Array(numba.from_dtype(np.dtype(_dtype(each))), 1 + bool(each.columns), "A")
        for each in program.parameters
    ]
    function.compile((*arrays, *[numba.int64] * len(SCALARS)))
    function.disable_compile()
    return function


def _compile_and_list_changes(function: Any, call: Call) -> frozenset[str]:
    changes: set[str] = set()
    finish = Session.finish

    def noting(session: Session) -> None:
        changes.update(f"{each.pass_name}: {each.kind}" for each in session.committed)
        finish(session)

    setattr(Session, "finish", noting)  # noqa: B010
    function._compile_for_args(*(arguments := call.arguments()[0]))
    (result,) = function.overloads.values()
    if recipe := getattr(result.library, "recipe", None):  # what the first call would build, without running it
        versions_of(recipe).add_for_call(parameter_values(zip(recipe.parameters, arguments)))
    return frozenset(changes)


def _compare(function: Any, reference: Any, calls: Sequence[Call]) -> tuple[str, str] | None:
    def run() -> tuple[str, str] | None:
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_TO_RUN)
        return next(
            filter(None, (difference(observe(function, each), observe(reference, each), each) for each in calls)), None
        )

    try:
        return isolated(run)[0]
    except Crash as crash:
        return ("endless loop", "") if str(crash) == signal.strsignal(signal.SIGPROF) else ("crash", str(crash))


def _settle(program: Program, checked: Any, input: Input) -> Call | None:
    """A call whose arrays are as short as they can be. None if the program is not well defined on `input`."""
    arrays, count = program.parameters, input.scalars[0]
    data = {number: input.buffers[number].data() for number, _ in (input.places[each.name] for each in arrays)}
    most = {
        each.name: min(
            _MAX_ROWS, (ROOM // 2 - 2048) // abs(_view(each, input, 1).strides[0]) - count * (each.view == "beyond")
        )
        for each in arrays
    }
    rows = most | ({program.count_from: count} if program.count_from else {})
    memory = {number: bytearray(each) for number, each in data.items()}

    def is_defined(**changed: int) -> bool:
        for number, each in data.items():
            memory[number][:] = each
        views = [_view(each, input, (rows | changed)[each.name]) for each in arrays]
        given: list[Any] = [np.ndarray(v.shape, v.dtype, memory[v.buffer], v.offset, v.strides) for v in views]
        try:
            checked(*given, *input.scalars)
        except (ArithmeticError, IndexError, ValueError) as error:
            return not isinstance(error, IndexError)
        return True

    if any(rows[each] > most[each] or most[each] < 2 for each in rows) or not is_defined():
        return None
    for name in (each.name for each in arrays if each.name != program.count_from):
        lengths = range(2, rows[name])  # one row would make any layout a dense one
        shortest = 2 + bisect_left(lengths, True, key=lambda length: is_defined(**{name: length}))
        rows[name] = shortest
    return _trimmed(arrays, input, rows, data)


def _view(array: Array, input: Input, rows: int) -> View:
    (step, gap), size = LAYOUTS[array.layout], array.type.size
    columns = input.scalars[SCALARS.index("m")] if array.columns == "m" else int(array.columns)
    shape, strides = ((rows, columns), (step * (columns + gap) * size, size)) if columns else ((rows,), (step * size,))
    return View(*input.places[array.name], _dtype(array), shape, strides)


def _trimmed(arrays: list[Array], input: Input, rows: dict[str, int], data: dict[int, bytes]) -> Call:
    """Each buffer is cut down to its arrays."""
    ends: dict[int, list[int]] = {number: [] for number in data}
    for array in arrays:
        view = _view(array, input, max(1, rows[array.name] + input.scalars[0] * (array.view == "beyond")))
        row = array.type.size * (view.shape[1] if array.columns else 1)
        last = view.offset + (view.shape[0] - 1) * view.strides[0]
        ends[view.buffer] += [view.offset, view.offset + row, last, last + row]
    views, buffers, lows = [_view(each, input, rows[each.name]) for each in arrays], {}, {}
    for number, each in ends.items():
        unit = max(array.type.size for array, view in zip(arrays, views) if view.buffer == number)
        lows[number] = min(each) // unit * unit
        buffers[number] = data[number][lows[number] : -(-max(each) // unit) * unit]
    views = [each._replace(offset=each.offset - lows[each.buffer]) for each in views]
    return Call(views, input.scalars, input.at_end, buffers)


def _dtype(array: Array) -> str:
    return f"{array.type.kind}{array.type.size}"


def _types(call: Call) -> list[Any]:
    return [numba.typeof(each) for each in call.arguments()[0]]


def _reproducer(program: Program, preamble: str, first: Call, call: Call) -> str:
    """A script that exits with 0 if lanewise agrees with Numba."""
    support = re.sub(r"^from lanewise.*\n", "", inspect.getsource(pages) + inspect.getsource(numba_runs), flags=re.M)
    calls = "".join(f"    {each!r},\n" for each in [first, call][first == call :])
    return f"""import lanewise
import numba


{Python(program, checked=False).function()}

{support}

globals().update(GLOBALS)
{preamble}
stock, ours = (njit({program.options})({program.name}) for njit in (numba.njit, lanewise.njit))
for call in [
{calls}]:
    for function in stock, ours:  # the first call compiles, which raises flags of its own
        observe(function, call)
    found = difference(observe(ours, call), observe(stock, call), call)
    assert not found, found
"""
