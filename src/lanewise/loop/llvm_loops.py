"""Which loops LLVM's vectorizer will take, and what they will then cost: it is run once on a copy of the module.

Each latch of the copy gets a tag in its `llvm.loop` metadata, which LLVM hands on to the vector loop. A function
whose loops are all left to LLVM is taken from the copy, so that our later passes work on its vector loops too.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from lanewise.analysis.cache import Analyses
from lanewise.analysis.loops import Loop
from lanewise.cost.estimate import iteration_time
from lanewise.cost.frequencies import Frequencies
from lanewise.cost.targets.interface import Target
from lanewise.ir.function import Instruction
from lanewise.ir.importing import Importer, anchor
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.types import holds_vector
from lanewise.ir.values import ConstInt

_TAG = "lanewise.latch"
_LABEL = re.compile(r'("[^"]*"|[-\w.$]+):')
_TARGET = re.compile(r'label %("[^"]*"|[-\w.$]+)')
_VECTOR = re.compile(r"<(?:vscale x )?\d+ x ")
_HINTS = re.compile(r", !llvm\.loop (!\d+)")


class LlvmLoop(NamedTuple):
    vf: int  # with the copies that it interleaves; 0 if no loop of a fixed width is left to look at
    time: float  # of one old iteration; without a loop, of all the function's vector code outside loops
    least: int = 0  # the iterations that its narrowest vector loop needs
    checks_overlaps: bool = False


class Preview:
    def __init__(self, module: Module, run: Callable[[str], str]) -> None:
        self.tagged: dict[str, set[int]] = {}  # by function, the positions of its latches among its blocks
        copy = Module(module.text)
        listed = anchor(copy)
        self.result = Module(run(self._with_tags(copy) + listed))
        tags = {node for node in self.result.metadata_names if _TAG in self.result.metadata(node)}
        self.importer = Importer(module, self.result, tags)
        self.loops_of = cache(self._loops_of)

    def of(self, loop: Loop, target: Target) -> LlvmLoop | None:
        """None if it stays scalar. Its function must still have the blocks that it came with."""
        function = loop.header.function
        return self.loops_of(function.name, target).get(function.blocks.index(loop.latches[0]))

    def _has_checked_scopes(self, loop: Loop) -> bool:
        listed = self.result.metadata_operands
        scopes = {each for it in loop.instructions() for each in listed(it.metadata.get("alias.scope", ""))}
        return any("LVerDomain" in self.result.metadata(domain) for each in scopes for domain in listed(each)[1:2])

    def _with_tags(self, copy: Module) -> str:
        for name in copy.function_names:
            (header, *lines), labels = copy.function_text(name).split("\n"), list[str]()
            for at, line in enumerate(lines):
                if (label := _LABEL.match(line)) or not at:
                    labels.append(label[1] if label else "")
                elif line.startswith("  br ") and (
                    (old := _HINTS.search(line)) or {*_TARGET.findall(line)} & {*labels}
                ):
                    tag = copy.intern_metadata(f'!{{!"llvm.loop.{_TAG}", i32 {len(labels) - 1}}}')
                    hints = ["!self", *(copy.metadata_operands(old[1])[1:] if old else ()), tag]
                    node = copy.add_metadata(f"distinct !{{{', '.join(hints)}}}")
                    lines[at] = f"{_HINTS.sub('', line)}, !llvm.loop {node}"
                    self.tagged.setdefault(name, set()).add(len(labels) - 1)
            copy.replace_text(name, "\n".join([header, *lines]))
        return str(copy)

    def _loops_of(self, name: str, target: Target) -> dict[int, LlvmLoop]:
        """By the position of the old latch. Where a loop has several vector loops, the widest counts."""
        if not self.result.defines(name) or not _VECTOR.search(self.result.function_text(name)):
            return {}
        found = dict.fromkeys(self.tagged.get(name, ()), LlvmLoop(0, 0.0))
        stay_scalar = set[int]()
        with suppress(UnsupportedSyntax, KeyError):
            frequencies = Frequencies(Analyses(self.result.parse(name)).evolution)
            for loop in frequencies.forest:
                if (position := int(loop.hints().get(_TAG, "i32 -1")[4:])) not in found:
                    continue
                if "isvectorized" not in loop.hints():
                    stay_scalar.add(position)
                elif not any(holds_vector(it.type) for it in loop.instructions()):
                    stay_scalar.update([position] * (does_it_all(loop) and not found[position].vf))
                elif vf := _step(loop):
                    time, least = iteration_time(loop, frequencies, target, lambda _: 0.0) / vf, found[position].least
                    widest = max(found[position], LlvmLoop(vf, time, 0, self._has_checked_scopes(loop)))
                    found[position] = widest._replace(least=min(least or vf, vf))
            looping = {it for each in frequencies.forest if "isvectorized" in each.hints() for it in each.blocks}
            rest = (it for block in frequencies.forest.dominators.order if block not in looping for it in block)
            work = sum(target.cost(it).weight for it in rest if any(holds_vector(x.type) for x in (it, *it.operands)))
            gone = [at for at, each in found.items() if not each.vf and at not in stay_scalar]
            found.update((at, LlvmLoop(0, work / len(gone))) for at in gone)
        return {position: each for position, each in found.items() if each.vf or position not in stay_scalar}


@lru_cache(maxsize=1)
def preview_of(module: Module, run: Callable[[str], str]) -> Preview:
    return Preview(module, run)


def does_it_all(loop: Loop) -> bool:
    """Of a scalar loop from LLVM's vectorizer: it is only interleaved, or the check of the vector loop never passes."""
    return _step(loop) > 1 or _starts_at_zero(loop)


def _step(loop: Loop) -> int:
    """LLVM's own counter is the first phi of a loop that it has made."""
    match [phi.incoming(loop.latches[0]) for phi in loop.header.phis]:
        case [Instruction(op="add", operands=[_, ConstInt(value=step)]), *_]:
            return step
    return 0


def _starts_at_zero(loop: Loop) -> bool:
    """No vector code hands it its counter."""
    starts = (
        value for phi in loop.header.phis[:1] for value, at in zip(phi.operands, phi.targets) if at in loop.entries
    )
    return any(isinstance(each, ConstInt) and not each.value for each in starts)
