"""The one table of what each operation allows. The checker keeps its own, so that a wrong entry here is caught."""

import math
from typing import NamedTuple

from lanewise.ir.types import FloatType, Type
from lanewise.ir.values import Constant, const_float, const_int, splat

NO_FLAGS: frozenset[str] = frozenset()
WRAP = frozenset({"nuw", "nsw"})
FAST = frozenset({"reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"})
POISON_FLAGS = WRAP | {"exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "nnan", "ninf"}


class Operation(NamedTuple):
    kind: str  # binary, unary, cast, compare, select, intrinsic, reduction or structure
    flags: frozenset[str] = NO_FLAGS  # those that it may carry
    commutative: bool = False  # in its first two operands
    associative: bool = False  # floats also need their flags
    identity: float | str | None = None  # on the right; "least" and "most" are the signed extremes
    speculatable: bool = True  # no operand makes it undefined behaviour
    scalar_operands: tuple[int, ...] = ()  # those that stay scalar in the vector form

    @property
    def lanewise(self) -> bool:
        """Each lane of the result comes from the same lane of the operands (for a bitcast, if the counts agree)."""
        return self.kind not in ("reduction", "structure")


def _each(names: str, operation: Operation) -> dict[str, Operation]:
    return dict.fromkeys(names.split(), operation)


_EXACT = frozenset({"exact"})
OPERATIONS: dict[str, Operation] = {
    "add": Operation("binary", WRAP, True, True, 0),
    "mul": Operation("binary", WRAP, True, True, 1),
    "and": Operation("binary", NO_FLAGS, True, True, -1),
    "or": Operation("binary", frozenset({"disjoint"}), True, True, 0),
    "xor": Operation("binary", NO_FLAGS, True, True, 0),
    **_each("sub shl", Operation("binary", WRAP, identity=0)),
    **_each("lshr ashr", Operation("binary", _EXACT, identity=0)),
    **_each("udiv sdiv", Operation("binary", _EXACT, identity=1, speculatable=False)),
    **_each("urem srem", Operation("binary", speculatable=False)),
    "fadd": Operation("binary", FAST, True, True, -0.0),
    "fmul": Operation("binary", FAST, True, True, 1.0),
    **_each("fsub fdiv frem", Operation("binary", FAST)),
    "fneg": Operation("unary", FAST),
    "freeze": Operation("unary"),
    "trunc": Operation("cast", WRAP),
    **_each("zext uitofp", Operation("cast", frozenset({"nneg"}))),
    **_each("fpext fptrunc", Operation("cast", FAST)),
    **_each("sext sitofp fptosi fptoui bitcast ptrtoint ptrtoaddr inttoptr addrspacecast", Operation("cast")),
    "icmp": Operation("compare", frozenset({"samesign"})),
    "fcmp": Operation("compare", FAST),
    "select": Operation("select", FAST),
    # Intrinsics go by their name without `llvm.`; `ftrunc` is `llvm.trunc`.
    "smin": Operation("intrinsic", NO_FLAGS, True, True, "most"),
    "smax": Operation("intrinsic", NO_FLAGS, True, True, "least"),
    "umin": Operation("intrinsic", NO_FLAGS, True, True, -1),
    "umax": Operation("intrinsic", NO_FLAGS, True, True, 0),
    **_each("minnum maxnum minimum maximum", Operation("intrinsic", FAST, True, True)),
    **_each("fmuladd fma minimumnum maximumnum", Operation("intrinsic", FAST, True)),
    **_each("sadd.sat uadd.sat", Operation("intrinsic", NO_FLAGS, True, identity=0)),
    **_each("ssub.sat usub.sat", Operation("intrinsic", identity=0)),
    **_each("abs ctlz cttz is.fpclass", Operation("intrinsic", scalar_operands=(1,))),
    **_each("fshl fshr ctpop bswap bitreverse scmp ucmp fptosi.sat fptoui.sat", Operation("intrinsic")),
    **_each("sqrt fabs copysign floor ceil ftrunc rint nearbyint round roundeven", Operation("intrinsic", FAST)),
    **_each("lrint llrint", Operation("intrinsic")),
    **{f"reduce.{op}": Operation("reduction") for op in ("add", "mul", "and", "or", "xor")},
    **{f"reduce.{op}": Operation("reduction") for op in ("smin", "smax", "umin", "umax")},
    **{f"reduce.{op}": Operation("reduction", FAST) for op in ("fadd", "fmul", "fmin", "fmax", "fminimum", "fmaximum")},
    **_each("extractelement insertelement shufflevector extractvalue insertvalue", Operation("structure")),
    "getelementptr": Operation("structure", frozenset({"inbounds", "nusw", "nuw"})),
}

# Intrinsics that touch memory. Their pointer's alignment is the instruction's `align`.
MASKED_ACCESSES = frozenset({"masked.load", "masked.store", "masked.gather", "masked.scatter"})

# The horizontal form of each associative operation. Those of fadd and fmul take a start value first.
REDUCTIONS = {op: f"reduce.{op}" for op in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")} | {
    "fadd": "reduce.fadd",
    "fmul": "reduce.fmul",
    "minnum": "reduce.fmin",
    "maxnum": "reduce.fmax",
    "minimum": "reduce.fminimum",
    "maximum": "reduce.fmaximum",
}

# Each intrinsic's operation, by its name in LLVM without type suffixes.
INTRINSICS = {
    "llvm." + {"ftrunc": "trunc"}.get(op, op).replace("reduce.", "vector.reduce."): op
    for op in [*(op for op, each in OPERATIONS.items() if each.kind in ("intrinsic", "reduction")), *MASKED_ACCESSES]
}


def swapped_predicate(predicate: str) -> str:
    """The predicate that gives the same answer with the operands exchanged."""
    return predicate[0] + {"gt": "lt", "lt": "gt", "ge": "le", "le": "ge"}.get(predicate[1:], predicate[1:])


def inverse_predicate(op: str, predicate: str) -> str:
    """The predicate of the icmp or fcmp `op` that gives the opposite answer."""
    whole = {"eq": "ne", "ne": "eq", "ord": "uno", "uno": "ord", "true": "false", "false": "true"}
    if predicate in whole:
        return whole[predicate]
    relation = {"gt": "le", "le": "gt", "lt": "ge", "ge": "lt", "eq": "ne", "ne": "eq"}[predicate[1:]]
    return (predicate[0] if op == "icmp" else {"o": "u", "u": "o"}[predicate[0]]) + relation


def identity(op: str, type: Type) -> Constant | None:
    """The constant c of `type` for which `op x, c` is x. For floats, a NaN's payload may change."""
    value, element = OPERATIONS[op].identity, type.scalar
    if value is None:
        return None
    if isinstance(value, str):
        return splat(type, const_int(element, (1 << element.bits - 1) - (value == "most")))
    if isinstance(element, FloatType):
        return splat(type, const_float(element, value))
    return splat(type, const_int(element, math.trunc(value)))
