"""Gives each loop of the source one verdict in each function that holds its code, even if it is a loop no more."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from lanewise.ir.module import Module
from lanewise.report.findings import Finding, FunctionFindings, SourceLoop
from lanewise.report.positions import DebugInfo
from lanewise.report.records import LOOP_PASS, Position, Remark
from lanewise.report.verdicts import LoopVerdict

_LOCATED = re.compile(r"^  (.*), !dbg (!\d+)", re.M)
_LIBRARY_CALL = re.compile(r"call .*@(?:llvm\.)?(mem(?:set|cpy|move)|strlen|wcslen)\b")
Places = tuple[Position, ...]


class Statement(NamedTuple):
    """A loop as it is written. One that a macro holds starts and ends where that is used."""

    start: Position
    end: Position
    owner: str  # the symbol of its function


Statements = dict[tuple[str, int], list[Statement]]  # by each file and line that they cover


def statements_in(ir: str) -> Statements:
    """From the front end's IR, in which no pass has run."""
    module, found = Module(ir), Statements()
    info = DebugInfo(module.metadata)
    for symbol in module.function_names:
        for node in dict.fromkeys(re.findall(r"!llvm\.loop (!\d+)", module.function_text(symbol))):
            ends = [each for each in module.metadata_operands(node)[1:3] if "DILocation(" in module.metadata(each)]
            if ends:
                start, end = info.places(ends[0])[0], info.places(ends[-1])[0]
                for line in range(start.line, end.line + 1):
                    found.setdefault((start.file, line), []).append(Statement(start, end, symbol))
    return found


def source_loops(
    function: FunctionFindings,
    verdicts: list[tuple[LoopVerdict, Finding | None]],
    statements: Statements,
    text: str,
    info: DebugInfo,
    lanes: dict[Places, int],
) -> list[SourceLoop]:
    """`text` is the function as it came to us, and `lanes` has the vectors of its final code."""
    copies: dict[object, list[SourceLoop]] = {}
    for verdict, finding in verdicts:
        for node in verdict.remark.locations[:1] if verdict.record else ():
            start = info.places(node)[0]
            is_macro = len({each for each in statements.get(start[:2], ()) if each.start == each.end == start}) == 1
            key = start, verdict.record and is_macro and verdict.record.height
            copies.setdefault(key, []).append(SourceLoop(start, info.position(node) or start, verdict, finding))
    loops = [_merged(each) for each in copies.values()]
    standing = {each.position for each in loops}
    code: dict[Statement, list[tuple[str, str]]] = {
        each: [] for listed in statements.values() for each in listed if each.owner == function.symbol
    }
    for instruction, node in _LOCATED.findall(text):
        for statement in _around(info.places(node), statements):
            code.setdefault(statement, []).append((instruction, node))
    vectors: dict[Statement, int] = {}
    for places, count in lanes.items():
        vectors |= {each: max(count, vectors.get(each, 0)) for each in _around(places, statements)}
    for statement, lines in code.items():
        if statement.start not in standing:
            loops.append(_dissolved(statement, lines, vectors.get(statement, 0), function, info))
    for loop in loops:
        loop.end = max(
            (it.end for it in statements.get(loop.position[:2], ()) if it.start == loop.position), default=None
        )
    return sorted(loops, key=lambda each: (each.shown, each.position))


def _around(places: Places, statements: Statements) -> Iterator[Statement]:
    return (each for place in places for each in statements.get(place[:2], ()) if each.start <= place <= each.end)


def _merged(copies: list[SourceLoop]) -> SourceLoop:
    """The dearest copy that has vectors stands for all, or else the dearest."""
    best = max(copies, key=lambda each: (bool(each.verdict.by), each.verdict.remark.stake))
    return replace(best, copies=len(copies), scalar_copies=sum(not each.verdict.by for each in copies))


def _dissolved(
    statement: Statement, code: list[tuple[str, str]], lanes: int, function: FunctionFindings, info: DebugInfo
) -> SourceLoop:
    """One that LLVM has unrolled, replaced or removed."""
    shown = min(filter(None, (info.position(node) for _, node in code)), default=statement.start)
    shown = statement.start if shown.file == statement.start.file else shown
    calls = [found[1] for instruction, _ in code if (found := _LIBRARY_CALL.search(instruction))]
    if lanes:
        message = f"it is unrolled, and its statements are vectorized, up to {lanes} lanes wide"
        verdict = LoopVerdict("unrolled", Remark(message, width=lanes))
    elif calls and not any(instruction.startswith("store") for instruction, _ in code):
        verdict = LoopVerdict("library", Remark(f"it has become a call of `{calls[0]}`"))
    elif not code:
        verdict = LoopVerdict("", Remark("no code of it is left", "removed", pass_name=LOOP_PASS))
    else:
        misses = (each for each in function.findings if each.remark.cause and not each.verdict)
        inside = [each for each in misses if any(statement.start <= it <= statement.end for it in each.written)]
        worst = max(inside, key=lambda each: each.remark.stake, default=None)
        why, cause = (worst.remark.message, worst.remark.cause) if worst else ("nothing in it can be packed", "no-gain")
        verdict = LoopVerdict("", Remark(f"it is unrolled, and {why}", cause, pass_name=LOOP_PASS))
    return SourceLoop(statement.start, shown, verdict)
