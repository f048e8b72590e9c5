"""A seed becomes a program with inputs on which it is well defined, and with what it must do on them."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from lanewise.fuzz.ir.inputs import Case, Parameter, against_guards, draw_case
from lanewise.fuzz.ir.interpreter import Interpreter
from lanewise.fuzz.ir.semantics import Undefined
from lanewise.fuzz.ir.statements import Statements
from lanewise.fuzz.ir.writer import Writer
from lanewise.ir.function import Function
from lanewise.ir.printer import print_function
from lanewise.ir.types import FLOAT, FloatType, Type

SIZE = 400  # the most instructions in a program
_CASES, _ATTEMPTS = 3, 5


class Outcome(NamedTuple):
    result: int
    pages: Sequence[bytes | bytearray]


class Program(NamedTuple):
    name: str
    text: str  # one function, to follow `PRELUDE`
    parameters: Sequence[Parameter]
    exact: bool  # its floats are small whole numbers with fast-math flags, so a zero may have either sign
    cases: Sequence[Case]
    expected: Sequence[Outcome]


def generate(seed: int, fused: bool, nest: bool = False, size: int = SIZE) -> Program:
    """The program of `seed`, for a machine that rounds an fmuladd once (`fused`) or twice. `nest`: a loop nest."""
    random = Random(seed)
    while True:
        write = Writer(f"program{seed}", random)
        Statements(write).function(nest)
        if len(write.function.instructions()) > size:
            continue
        cases = [draw_case(random, write.parameters, at % 2 == 1, write.exact, write.typed) for at in range(_ATTEMPTS)]
        program = settle(write.function, write.parameters, write.exact, cases, fused)
        if len(program.cases) > 1:
            return program


def settle(
    function: Function, parameters: Sequence[Parameter], exact: bool, cases: Sequence[Case], fused: bool
) -> Program:
    """Keep the flags that `cases` allow, and the cases on which `function` is then well defined."""
    kept: list[Case] = []
    expected = []
    for case in cases:
        interpreter = Interpreter(function, case, fused=fused, repairs=True, exact=exact)
        try:
            result = interpreter.run()
        except Undefined:
            continue
        memory, high = interpreter.memory, len(kept) < 2
        after = case._replace(
            buffers=tuple(each._replace(page=bytes(page)) for each, page in zip(case.buffers, memory.pages))
        )
        kept.append(against_guards(case, parameters, memory.reached, high))
        expected.append(
            Outcome(result, [each.page for each in against_guards(after, parameters, memory.reached, high).buffers])
        )
        if len(kept) == _CASES:
            break
    return Program(function.name, print_function(function), parameters, exact, kept, expected)


def difference(program: Program, index: int, found: Outcome) -> str:
    """How `found` differs from what case `index` must give; empty if it does not."""
    case, expected = program.cases[index], program.expected[index]
    if found.result != expected.result:
        return f"the result is {found.result:#x}, not {expected.result:#x}"
    for number, (buffer, wanted, got) in enumerate(zip(case.buffers, expected.pages, found.pages)):
        if wanted == got:
            continue
        size = buffer.element.bits // 8
        for at in range(0, len(wanted), size):
            old, new = (_element(page[at : at + size], buffer.element, program.exact) for page in (wanted, got))
            if old != new:
                name, start = next(
                    (name, offset) for name, (home, offset) in zip("abcd", case.pointers) if home == number
                )
                return f"byte {at - start} of %{name} holds {buffer.element} {new}, not {old}"
    return ""


def _element(data: bytes | bytearray, type: Type, zeros_agree: bool) -> str:
    if not isinstance(type, FloatType):
        return hex(int.from_bytes(data, "little"))
    value = struct.unpack("<f" if type is FLOAT else "<d", data)[0]
    return repr(value + 0.0 if zeros_agree else value)
