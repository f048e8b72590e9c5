"""`f.explain()`: the remarks of a second compilation, with line numbers, set beside the function's source."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import OmittedArg

from lanewise.analysis.arrays import RUNTIME_ALLOCATORS
from lanewise.analysis.loops import LoopForest
from lanewise.drivers.numba.assumptions import assumptions_of
from lanewise.drivers.numba.shapes import parameter_values
from lanewise.drivers.numba.stages import FastVersion
from lanewise.drivers.numba.versions import versions_of
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import DOUBLE
from lanewise.ir.values import ConstFloat
from lanewise.report.evidence import lanes_by_place, vector_work
from lanewise.report.positions import DebugInfo
from lanewise.report.records import Remark
from lanewise.report.verdicts import LoopVerdict, loop_verdicts

Note = tuple[int, str]  # a source line, and what is said of it
Source = dict[int, str]  # by line
_LOOP = re.compile(r"\b(for|while)\b")
_PASSES = ("scratch-arrays", "small-temporaries", "reference-counts", "version-blocks", "slp-vectorizer")
_NEED_FASTMATH = ("reassociation", "nan-order")


class Explanation(str):
    """Text that shows as itself at a prompt. `fast_path` is None unless arguments were given."""

    fast_path: bool | None = None

    def __repr__(self) -> str:
        return str(self)


def explain(dispatcher: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Explanation:
    values, results = None, list(dispatcher.overloads.values())
    if args or kwargs or not dispatcher._compiler.pysig.parameters:
        folded = folded_arguments(dispatcher, args, kwargs)
        values, results = parameter_values(folded.items()), [_result_for(dispatcher, list(folded.values()))]
    if not results:
        raise ValueError(f"{dispatcher.__name__} is not compiled yet: call it first, or pass explain() its arguments")
    sections, is_fast, source = [], False, _source_of(dispatcher.py_func)
    for result in results:
        versions = _explained_versions(dispatcher, result, values)
        assumptions = list({each.text: each for version in versions for each in assumptions_of(version)}.values())
        lines = [f"{dispatcher.__name__}({', '.join(map(str, result.signature.args))})"]
        if not versions:
            lines.append("Numba's own code: it has no loop, is very long, or is compiled for debugging or object mode.")
        elif assumptions:
            lines += ["The fast path needs:", *(f"  {each.text}" for each in assumptions)]
        if values is not None and versions:
            failed = [why for each in assumptions if (why := each.failure(values))]
            is_fast = not failed
            lines.append(
                f"These arguments take {'the fast path' if is_fast else 'the stock code: '}{'; '.join(failed)}."
            )
        loose = cache(partial(_loops_with_fastmath, dispatcher, result, values, source))
        notes = [note for version in versions for note in _notes(version, source, loose)]
        notes += _dissolved_loops(source, versions) if versions else []
        sections.append("\n".join([*lines, "", *_beside_source(source, notes)]))
    explanation = Explanation("\n\n".join(sections))
    explanation.fast_path = None if values is None else is_fast
    return explanation


def _explained_versions(
    dispatcher: Any, result: Any, values: dict[str, Any] | None, **options: Any
) -> list[FastVersion]:
    """Its own and its prange bodies', for what the call would find likely."""
    if not (recipe := getattr(result.library, "recipe", None)):
        return []
    known = versions_of(recipe)
    if values is not None and not known.seen:
        known.add_for_call(values)
    likely = None if values is None else known.likely_for(values)
    if likely is None:
        likely = known.seen[0] if known.seen else recipe.likely
    if options:
        settings = {**dispatcher.targetoptions, **options}
        dispatcher = type(dispatcher)(dispatcher.py_func, dispatcher.locals, settings, dispatcher.stock_pipeline)
    recipe = dispatcher.compile_with_lines(result.signature).library.recipe
    with global_compiler_lock:
        return [it for each in (*recipe.bodies, recipe) if (it := each.build(likely, explain=True)) and it.text]


def folded_arguments(dispatcher: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """One value for each parameter, as Numba's dispatcher passes them on."""
    signature = dispatcher._compiler.pysig
    given = signature.bind(*args, **kwargs).arguments
    return {
        name: given[name] if name in given else () if each.kind is each.VAR_POSITIONAL else OmittedArg(each.default)
        for name, each in signature.parameters.items()
    }


def _result_for(dispatcher: Any, folded: list[Any]) -> Any:
    types = tuple(dispatcher.typeof_pyval(each) for each in folded)
    if dispatcher._can_compile and types not in dispatcher.overloads:
        dispatcher._compile_for_args(*folded)
    if types in dispatcher.overloads:
        return dispatcher.overloads[types]
    chosen = dispatcher.typingctx.resolve_overload(dispatcher.py_func, dispatcher.nopython_signatures, types, {})
    if chosen is None:
        raise TypeError(f"No matching definition for argument type(s) {', '.join(map(str, types))}")
    return dispatcher.overloads[chosen.args]


def _source_of(function: Any) -> Source:
    with suppress(OSError):  # typed at a prompt
        return dict(enumerate(*inspect.getsourcelines(function)))
    return {}


def _beside_source(source: Source, notes: list[Note]) -> Iterator[str]:
    for number in source or sorted({line for line, _ in notes}):
        text = source.get(number, "").rstrip()
        yield f"{number:5}  {text}".rstrip()
        indent = " " * (len(text) - len(text.lstrip()) + 9)
        yield from (indent + said for said in dict.fromkeys(said for line, said in notes if line == number))


def _line(module: Module, node: str) -> int:
    """In the function itself, for code that was inlined."""
    while outer := re.search(r"inlinedAt: (!\d+)", module.metadata(node)):
        node = outer[1]
    found = re.search(r"\bline: (\d+)", module.metadata(node))
    return int(found[1]) if found else 0


def _lines(module: Module, nodes: tuple[str, ...]) -> list[int]:
    return sorted({_line(module, node) for node in nodes} - {0})


def _lanes_by_line(version: FastVersion) -> dict[int, int]:
    final, found = Module(version.text), dict[int, int]()
    for lanes, node in vector_work(final.function_text(version.spelt)):
        found[_line(final, node)] = max(lanes, found.get(_line(final, node), 0))
    return found


def _loops(version: FastVersion, source: Source) -> list[tuple[int, LoopVerdict]]:
    """Each goes under its `for`. The loop of a prange has a line in code that Numba wrote."""
    if not version.loops:
        return []
    final, (module, records) = Module(version.text), version.loops
    info, lanes = (
        DebugInfo(module.metadata),
        lanes_by_place(final.function_text(version.spelt), DebugInfo(final.metadata)),
    )
    remarks, placed = [each for home, each in version.remarks if home is module], []
    for verdict in loop_verdicts(records, remarks, lambda node: lanes.get(info.places(node), 0)):
        assert verdict.record
        lines = [
            line
            for node in verdict.record.locations[:1] + verdict.record.own
            if (line := _line(module, node)) in source
        ]
        heads = (line for line in lines if _LOOP.search(source[line]))
        if line := (next(heads, lines[0]) if lines else min(_lines(module, verdict.remark.locations), default=0)):
            placed.append((line, verdict))
    return placed


def _loops_with_fastmath(
    dispatcher: Any, result: Any, values: dict[str, Any] | None, source: Source
) -> dict[int, LoopVerdict]:
    versions = _explained_versions(dispatcher, result, values, fastmath=True)
    return {line: verdict for each in versions for line, verdict in _loops(each, source) if verdict.has_own_lanes}


def _notes(version: FastVersion, source: Source, with_fastmath: Callable[[], dict[int, LoopVerdict]]) -> list[Note]:
    """The verdict on each loop; what else was vectorized; why not, for code of which nothing else is said; advice."""
    notes, covered, placed = [], set[int](), _loops(version, source)
    vectorized = {line for line, verdict in placed if verdict.by}
    for line, verdict in (each for each in placed if each[1].by or each[0] not in vectorized):
        assert version.loops and verdict.record
        notes.append((line, _said(version.loops[0], verdict.remark)))
        covered.update(_lines(version.loops[0], verdict.record.own))
        if verdict.remark.cause in _NEED_FASTMATH and (loose := with_fastmath().get(line)):
            after = loose.remark.cost_after
            gain = f", about {verdict.remark.cost_before / after:.1f} times as fast" if after else ""
            notes.append((line, f"! fastmath=True (tried: {loose.remark.width} lanes wide{gain}; it changes results)"))
    remarks = [
        (module, it, _lines(module, it.locations))
        for module, it in version.remarks
        if it.pass_name in _PASSES or it.kind == "jammed-rows"
    ]
    covered.update(line for _, each, lines in remarks if each.width and not each.cause for line in lines)
    for module, remark, lines in remarks:
        if lines and (not remark.cause or covered.isdisjoint(lines)):
            notes.append((lines[-1 if remark.pass_name == "slp-vectorizer" else 0], _said(module, remark)))
    final = Module(version.text)
    for loop in LoopForest(final.parse(version.spelt)).roots:
        for each in loop.instructions():
            if (advice := _advice(each)) and (line := _line(final, each.metadata.get("dbg", ""))):
                notes.append((line, "! " + advice))
    return notes


def _dissolved_loops(source: Source, versions: list[FastVersion]) -> Iterator[Note]:
    """Those of the source that were no loops any more when they came to the loop vectorizer."""
    told, first = {line for each in versions for line, _ in _loops(each, source)}, min(source, default=1)
    lanes = [pair for each in versions for pair in _lanes_by_line(each).items()]
    with suppress(SyntaxError):  # the lines of a lambda need not be a statement
        for node in ast.walk(ast.parse(textwrap.dedent("".join(source.values())))):
            if isinstance(node, ast.For | ast.While) and (start := node.lineno + first - 1) not in told:
                width = max(
                    (count for line, count in lanes if start <= line < (node.end_lineno or 0) + first), default=0
                )
                vectors = f"+ it is unrolled, and its statements are vectorized, up to {width} lanes wide"
                yield start, vectors if width else "- loop not vectorized: it is unrolled, or has become a library call"


def _said(module: Module, remark: Remark) -> str:
    said = f"- {remark.refusal}" if remark.cause else f"+ {remark.message}"
    if remark.guards:
        said += f", if {' and '.join(remark.guards)} (tested as it runs)"
    if culprits := _lines(module, remark.culprits):
        said += f" (line {' and '.join(map(str, culprits))})"
    return said


def _advice(it: Instruction) -> str:
    if it.callee in RUNTIME_ALLOCATORS:
        return "an array is allocated in each iteration; allocate it once, before the loop"
    if it.op in ("fadd", "fsub", "fmul", "fdiv") and it.type.scalar is DOUBLE:
        origins = [each for operand in it.operands for each in _origins(operand)]
        if any(each.op == "fpext" for each in origins) and any(map(_is_constant, origins)):
            return "a float64 constant widens float32 work and halves the lanes; write np.float32(...) around it"
    return ""


def _origins(value: Any) -> list[Any]:
    return list(value.operands) if value.op == "phi" else [value]


def _is_constant(value: Any) -> bool:
    return isinstance(value, ConstFloat) or all(
        isinstance(each, ConstFloat) for each in getattr(value, "elements", [0])
    )
