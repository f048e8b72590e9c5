"""The target intrinsics that lanewise emits, after the vendors' manuals."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import reduce

from lanewise.ir.function import Call, Instruction
from lanewise.ir.types import PTR
from lanewise.ir.values import Constant, ConstInt, Value
from lanewise.verify.semantics.lanes import Lane, Lanes
from lanewise.verify.semantics.problem import Problem
from lanewise.verify.symbolic.terms import ALWAYS, Term

Rule = Callable[[Problem, Instruction, Sequence[Lanes]], Lanes]
_BUFFER_LOAD = re.compile(r"llvm\.amdgcn\.((raw|struct|s)\.(?:ptr\.)?|)(t?buffer\.load(?:\.format)?)\.")
_IMAGE_LOAD = re.compile(r"(llvm\.amdgcn\.image\.(?:load|sample|getlod|getresinfo)\..*?)\.(?:v\d+)?[a-z]+\d+(?:\.|$)")
_PACK = re.compile(r"llvm\.x86\.(sse2|avx2|avx512)\.pack(ssdw|uswb)(\.128|\.512)?")
_VOLATILE, _SWIZZLED = 1 << 31, 0b1001000  # in the last argument


def pure_rule(it: Instruction) -> Rule | None:
    """For one that touches no memory, and is never undefined."""
    name = it.callee if it.op == "call" else ""
    if name.startswith(("llvm.x86.ssse3.psign.", "llvm.x86.avx2.psign.")):
        return _with_signs
    if name in ("llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"):
        return _summed_products
    if _PACK.fullmatch(name):
        return _packed
    return _summed_distances if name in ("llvm.x86.sse2.psad.bw", "llvm.x86.avx2.psad.bw") else None


def is_hiding(it: Value) -> bool:
    """Whether it is an empty `asm` that gives its operand back. LLVM cannot tell what object the result points into."""
    is_call = isinstance(it, Instruction) and it.op == "call" and it.call == Call(arguments=((),))
    match it:
        case Instruction(operands=[pointer, Constant(text='asm "", "=r,0"')]) if is_call:
            return pointer.type is it.type is PTR
    return False


def reads_texture(it: Instruction) -> bool:
    """Whether it is one of AMDGPU's loads that `texture_lanes` takes."""
    policy = it.arguments[-1] if it.op == "call" and it.arguments else None
    if not isinstance(policy, ConstInt) or policy.value & _VOLATILE or not it.type.bits:
        return False
    return bool(
        _BUFFER_LOAD.match(it.callee) or (_IMAGE_LOAD.match(it.callee) and isinstance(it.operands[0], ConstInt))
    )


def texture_lanes(problem: Problem, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
    """While memory does not change, each lane is a function of its own offset or channel and of the other arguments."""
    terms, element = problem.terms, it.type.scalar
    arguments, poison = [lane.value for each in operands for lane in each], 0
    for lane in (lane for each in operands for lane in each):
        poison |= lane.poison

    def read(name: str, part: int, given: list[Term]) -> Lane:
        return problem.unknown_lane(element, "opaque", (f"the call of @{name}", part), tuple(given)).poisoned(poison)

    if image := _IMAGE_LOAD.match(it.callee):  # the lanes hold the channels of the mask, and nothing after those
        lanes = [read(image[1], each, arguments[1:]) for each in range(4) if arguments[0].data >> each & 1]
        return [*lanes, *[Lane(terms.const(element.bits, 0), ALWAYS)] * it.type.count][: it.type.count]
    buffer = _BUFFER_LOAD.match(it.callee)
    assert buffer
    if not buffer[2] or buffer[3] != "buffer.load" or arguments[-1].data & _SWIZZLED:
        return [read(buffer[0], lane, arguments) for lane in range(it.type.count)]
    at = sum(map(len, operands[: 2 if buffer[2] == "struct" else 1]))
    offsets = (terms.displace(arguments[at], lane * element.bits // 8) for lane in range(it.type.count))
    return [read(buffer[0], 0, [*arguments[:at], each, *arguments[at + 1 :]]) for each in offsets]


def _with_signs(problem: Problem, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
    terms = problem.terms
    return [
        Lane(
            terms.binary("mul", a.value, terms.by("smax", terms.by("smin", sign.value, 1), -1)), a.poison | sign.poison
        )
        for a, sign in zip(*operands)
    ]


def _summed_distances(problem: Problem, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
    """psadbw: each lane is the sum of the absolute differences of eight pairs of bytes."""
    terms, pairs, found = problem.terms, list(zip(*operands)), []
    for start in range(0, len(pairs), 8):
        distances, poison = [], 0
        for a, b in pairs[start : start + 8]:
            difference = terms.binary("sub", terms.resize(a.value, 64), terms.resize(b.value, 64))
            distances.append(terms.make("abs", 64, (difference,)))
            poison |= a.poison | b.poison
        found.append(Lane(reduce(lambda x, y: terms.binary("add", x, y), distances), poison))
    return found


def _summed_products(problem: Problem, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
    """pmaddwd: each lane is the sum of two products of signed 16-bit numbers."""
    terms = problem.terms
    products = [
        Lane(terms.binary("mul", *(terms.resize(each.value, 32, True) for each in (a, b))), a.poison | b.poison)
        for a, b in zip(*operands)
    ]
    return [
        Lane(terms.binary("add", a.value, b.value), a.poison | b.poison) for a, b in zip(products[::2], products[1::2])
    ]


def _packed(problem: Problem, it: Instruction, operands: Sequence[Lanes]) -> Lanes:
    """packssdw, packuswb: each 128 bits get the lanes of those of the first operand and then of the second, clamped."""
    terms, bits = problem.terms, it.type.scalar.bits
    (low, high), step = (0, 255) if bits == 8 else (-32768, 32767), 64 // bits
    lanes = (lane for at in range(0, len(operands[0]), step) for each in operands for lane in each[at : at + step])
    return [
        Lane(terms.extract(terms.by("smin", terms.by("smax", x.value, low), high), 0, bits), x.poison) for x in lanes
    ]
