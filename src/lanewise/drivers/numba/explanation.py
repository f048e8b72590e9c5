"""`f.explain()`: the remarks of a second compilation, with line numbers, set beside the function's source."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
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
from lanewise.ir.types import DOUBLE, VectorType
from lanewise.ir.values import ConstFloat
from lanewise.report.records import Remark

Note = tuple[int, str]  # a source line, and what is said of it
Source = dict[int, str]  # by line
_LOOP = re.compile(r"\b(for|while)\b")
_BY_LLVM = "+ vectorized by LLVM's loop vectorizer"
_PASSES = ("scratch-arrays", "iteration-lanes", "version-blocks", "slp-vectorizer")
_ADVICE = {
    "reassociation": "fastmath=True would let the sum be regrouped, with other rounding",
    "call": "move the call out of the loop, or compile the callee with lanewise.njit",
    "overlap": "write to another array than the one that is read, at indices that follow the loop's counter",
    "gathers": "arrays whose last axis is the one that the loop walks are faster",
}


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
        notes = [note for version in versions for note in _notes(version, source)]
        sections.append("\n".join([*lines, "", *_beside_source(source, notes)]))
    explanation = Explanation("\n\n".join(sections))
    explanation.fast_path = None if values is None else is_fast
    return explanation


def _explained_versions(dispatcher: Any, result: Any, values: dict[str, Any] | None) -> list[FastVersion]:
    """Its own and its prange bodies', for what the call would find likely."""
    if not (recipe := getattr(result.library, "recipe", None)):
        return []
    known = versions_of(recipe)
    if values is not None and not known.seen:
        known.add_for_call(values)
    likely = None if values is None else known.likely_for(values)
    if likely is None:
        likely = known.seen[0] if known.seen else recipe.likely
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
    ours = {line for line, said in notes if said.startswith("+") and said != _BY_LLVM}
    notes = [(line, said) for line, said in notes if said != _BY_LLVM or line not in ours]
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


def _notes(version: FastVersion, source: Source) -> list[Note]:
    """What was vectorized; why not, for code in which nothing was; and advice."""
    final = Module(version.text)
    function = final.parse(version.spelt)
    remarks = [(module, it, _lines(module, it.locations)) for module, it in version.remarks if it.pass_name in _PASSES]
    covered = {line for _, each, lines in remarks if each.width and not each.cause for line in lines}
    notes = []
    for each in function.instructions():
        if each.op in ("store", "masked.store", "masked.scatter") or each.op.startswith("reduce."):
            line, type = _line(final, each.metadata.get("dbg", "")), each.operands[each.op == "reduce.fadd"].type
            if line and line not in covered and isinstance(type, VectorType):
                notes.append((line, _BY_LLVM))
    covered.update(line for line, _ in notes)
    for module, remark, lines in remarks:
        if lines and (not remark.cause or covered.isdisjoint(lines)):
            notes.append((_place(module, remark, lines, source), _said(module, remark)))
    for loop in LoopForest(function).roots:
        for each in loop.instructions():
            if (advice := _advice(each)) and (line := _line(final, each.metadata.get("dbg", ""))):
                notes.append((line, "! " + advice))
    return notes


def _place(module: Module, remark: Remark, lines: list[int], source: Source) -> int:
    """A loop's remark goes under its `for`. The loop of a prange has a line in code that Numba wrote."""
    if remark.pass_name != "iteration-lanes":
        return lines[-1 if remark.pass_name == "slp-vectorizer" else 0]
    candidates = [each for each in (_line(module, remark.locations[0]), *lines) if each in source] or lines
    return next((each for each in candidates if _LOOP.search(source.get(each, ""))), candidates[0])


def _said(module: Module, remark: Remark) -> str:
    said = ("- " if remark.cause else "+ ") + remark.message
    if remark.cause and remark.pass_name == "slp-vectorizer":
        said = f"- not vectorized: {remark.message}"
    if remark.guards:
        said += f", if {' and '.join(remark.guards)} (tested as it runs)"
    if culprits := _lines(module, remark.culprits):
        said += f" (line {' and '.join(map(str, culprits))})"
    return said + (f"; {_ADVICE[remark.cause]}" if remark.cause in _ADVICE else "")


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
