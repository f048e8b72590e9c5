"""The function to measure for each cell of a table."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from lanewise.cost.targets.families import Family
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, FloatType, Type, integer, vector

from .backend import Probe

INTEGERS, FLOATS = (I8, I16, I32, I64), (HALF, FLOAT, DOUBLE)
ELEMENTS = (*INTEGERS, *FLOATS)
_INTEGER_OPERATIONS = {
    1: "abs ctlz cttz ctpop bswap bitreverse",
    2: "add sub mul and shl lshr ashr udiv sdiv urem srem smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat"
    " scmp ucmp rotate",
    3: "fshl",
}
_FLOAT_OPERATIONS = {
    1: "fneg fabs sqrt floor ftrunc rint round",
    2: "fadd fmul fdiv copysign minnum minimum minimumnum",
    3: "fma fmuladd",
}
_SHIFTS, _DIVISIONS = ("shl", "lshr", "ashr", "rotate", "fshl"), ("udiv", "sdiv", "urem", "srem")
_FROM_MASK_REGISTER = "vpmovm2|vpternlog.*{z}"


class Cell(NamedTuple):
    """`probe`, less the cells `beyond` that it also holds."""

    row: str
    lanes: int
    probe: Probe
    beyond: Sequence[tuple[str, int]] = ()


def cells(machine: Family) -> Iterator[Cell]:
    """A cell comes after those that it goes beyond."""
    probes = _Probes(machine)
    yield from probes.operations()
    yield from probes.comparisons()
    yield from probes.accesses()
    yield from probes.casts()
    if machine.core.architecture != "amdgcn":  # each lane there is a register of its own, or half of one
        yield from probes.masks()
        yield from probes.lanes()
        yield from probes.reductions()


def shaped(element: Type, lanes: int) -> Type:
    return vector(element, lanes) if lanes > 1 else element


def function(result: Type | str, parameters: Sequence[Type | str], *lines: str, ignored: str = "$^") -> Probe:
    """The parameters are %a, %b and so on, and the last line gives the result."""
    named, body = [], []
    for name, type in zip("abcd", parameters):
        named.append(f"{_passed_as(type)} %{name}.passed")
        body.append(f"%{name} = {_resized(_passed_as(type), f'%{name}.passed', type)}")
    body += [*lines[:-1], lines[-1] if result == "void" else f"%r = {lines[-1]}"]
    if result == "void":
        return Probe("void", ", ".join(named), "\n".join([*body, "ret void"]), ignored)
    body += [f"%r.passed = {_resized(result, '%r', _passed_as(result))}", f"ret {_passed_as(result)} %r.passed"]
    return Probe(str(_passed_as(result)), ", ".join(named), "\n".join(body), ignored)


def _passed_as(type: Type | str) -> Type | str:
    """A vector of odd length would cross a call lane by lane."""
    is_odd = isinstance(type, Type) and type.count.bit_count() > 1
    return vector(type.scalar, 1 << type.count.bit_length()) if isinstance(type, Type) and is_odd else type


def _resized(source: Type | str, value: str, result: Type | str) -> str:
    if source == result or isinstance(source, str) or isinstance(result, str):
        return f"bitcast {source} {value} to {result}"
    lanes = [lane if lane < source.count else "poison" for lane in range(result.count)]
    mask = vector(I32, result.count)
    return f"shufflevector {source} {value}, {source} poison, {mask} {_constant(mask, lanes)}"


def gathering(machine: Family, type: Type, kinds: Sequence[str]) -> Probe:
    """Builds a vector whose lanes are each a "value", a "load", a "constant" or "poison"."""
    element, one = type.scalar, "1.0" if isinstance(type.scalar, FloatType) else "1"
    lines, last = [], _constant(type, [one if kind == "constant" else "poison" for kind in kinds])
    for lane, kind in enumerate(kinds):
        if kind == "load":
            lines += [f"%p{lane} = getelementptr i8, ptr %a, i64 {lane * 40}"]
            lines += [f"%x{lane} = load {element}, ptr %p{lane}"]
        elif kind == "value":  # there are too few argument registers for every lane
            place = "=r" if element not in FLOATS else "=w" if machine.core.architecture == "aarch64" else "=x"
            lines += [f'%x{lane} = call {element} asm sideeffect "", "{place}"()']
        if kind in ("load", "value"):
            lines += [f"%v{lane} = insertelement {type} {last}, {element} %x{lane}, i32 {lane}"]
            last = f"%v{lane}"
    return function(type, ["ptr"], *lines, f"bitcast {type} {last} to {type}", ignored=r"v?mov.*\(%r[sb]p\)|.*\[sp")


def _constant(type: Type, lanes: Sequence[object]) -> str:
    return "<" + ", ".join(f"{type.scalar} {lane}" for lane in lanes) + ">" if type.count > 1 else str(lanes[0])


def _applied(op: str, type: Type, operands: Sequence[str]) -> str:
    if op == "rotate":
        op, operands = "fshl", [operands[0], *operands]
    if OPERATIONS[op].kind != "intrinsic":
        return f"{op} {type} {', '.join(operands)}"
    arguments = [f"{type} {operand}" for operand in operands] + ["i1 false"] * bool(OPERATIONS[op].scalar_operands)
    return f"call {type} @llvm.{op.replace('ftrunc', 'trunc')}({', '.join(arguments)})"


def _compared(type: Type, predicate: str = "") -> str:
    op, plain = ("fcmp", "olt") if isinstance(type.scalar, FloatType) else ("icmp", "sgt")
    return f"%m = {op} {predicate or plain} {type} %a, %b"


def _plain_compare(element: Type, lanes: int) -> tuple[str, int]:
    return (f"fcmp.olt {element}" if isinstance(element, FloatType) else f"icmp.sgt {element}"), lanes


class _Probes:
    def __init__(self, machine: Family) -> None:
        self.machine = machine

    def counts(self, *elements: Type, registers: int = 1, least: int = 1) -> list[int]:
        """Powers of two, up to what so many registers hold; two lanes are always among them."""
        most = max(registers * self.machine.core.register_bits // max(element.bits for element in elements), 2)
        return [lanes for lanes in (1, 2, 4, 8, 16, 32, 64) if least <= lanes <= most]

    def operations(self) -> Iterator[Cell]:
        for elements, table in ((INTEGERS, _INTEGER_OPERATIONS), (FLOATS, _FLOAT_OPERATIONS)):
            for element, (arity, names) in product(elements, table.items()):
                for op, lanes in product(names.split(), self.counts(element)):
                    if (op, element) != ("bswap", I8):
                        yield from self.operation(op, arity, shaped(element, lanes))

    def operation(self, op: str, arity: int, type: Type) -> Iterator[Cell]:
        """With each kind of last operand that changes its price."""
        element, lanes, operands = type.scalar, type.count, ["%a", "%b", "%c"][:arity]
        yield Cell(f"{op} {element}", lanes, function(type, [type] * arity, _applied(op, type, operands)))
        if op in ("minnum", "minimum"):
            line = _applied(op, type, operands).replace("call", "call nnan")
            yield Cell(f"{op}.nnan {element}", lanes, function(type, [type] * arity, line))
        constants: dict[str, list[int]] = {}
        if op in _SHIFTS:
            constants = {"uniform-constant": [5] * lanes, "constant": [1 + lane * 3 % 7 for lane in range(lanes)]}
        elif op == "mul" or op in _DIVISIONS:
            usual = 91 if op == "mul" else 10
            varied = [(11, 23, 6, 45, 13, 100, 7, 29)[lane % 8] for lane in range(lanes)]
            constants = {"power-of-two": [16] * lanes, "uniform-constant": [usual] * lanes, "constant": varied}
        for kind, values in constants.items():
            line = _applied(op, type, [*operands[:-1], _constant(type, values)])
            yield Cell(f"{op}.{kind} {element}", lanes, function(type, [type] * (arity - 1), line))
        if op in _SHIFTS and lanes > 1:
            splat = f"%s = shufflevector {type} {operands[-1]}, {type} poison, <{lanes} x i32> zeroinitializer"
            probe = function(type, [type] * arity, splat, _applied(op, type, [*operands[:-1], "%s"]))
            yield Cell(f"{op}.uniform {element}", lanes, probe._replace(ignored=r"v?pbroadcast\w %|dup "))

    def comparisons(self) -> Iterator[Cell]:
        for element in ELEMENTS:
            is_float = isinstance(element, FloatType)
            op, predicates = ("fcmp", "olt oeq ult one ord") if is_float else ("icmp", "sgt sge eq ne ugt uge")
            for lanes in self.counts(element):
                type, mask = shaped(element, lanes), shaped(I1, lanes)
                for predicate in predicates.split():
                    if lanes > 1:
                        wide = vector(integer(element.bits), lanes)
                        use = f"sext {mask} %m to {wide}"
                        probe = function(wide, [type] * 2, _compared(type, predicate), use, ignored=_FROM_MASK_REGISTER)
                    else:
                        lines = _compared(type, predicate), "select i1 %m, i32 %c, i32 %d"
                        probe = function(I32, [type, type, I32, I32], *lines, ignored="cmov|csel|v_cndmask")
                    yield Cell(f"{op}.{predicate} {element}", lanes, probe)
                probe = function(type, [type] * 4, _compared(type), f"select {mask} %m, {type} %c, {type} %d")
                yield Cell(f"select {element}", lanes, probe, [_plain_compare(element, lanes)])

    def accesses(self) -> Iterator[Cell]:
        for element in ELEMENTS:
            whole = self.counts(element, registers=1 if self.machine.core.register_bits > 32 else 4)
            align = element.bits // 8
            for lanes in sorted([*whole, *(odd for odd in (3, 5, 6, 7, 12) if odd < whole[-1])]):
                type = shaped(element, lanes)
                yield Cell(f"load {element}", lanes, function(type, ["ptr"], f"load {type}, ptr %a, align {align}"))
                store = function("void", [type, "ptr"], f"store {type} %a, ptr %b, align {align}")
                yield Cell(f"store {element}", lanes, store)
            for lanes in self.counts(element, least=2):
                type, mask = vector(element, lanes), vector(I1, lanes)
                load = f"call {type} @llvm.masked.load(ptr align {align} %c, {mask} %m, {type} poison)"
                store = f"call void @llvm.masked.store({type} %a, ptr align {align} %c, {mask} %m)"
                for op, result, line in (("masked.load", type, load), ("masked.store", "void", store)):
                    probe = function(result, [type, type, "ptr"], _compared(type), line)
                    yield Cell(f"{op} {element}", lanes, probe, [_plain_compare(element, lanes)])

    def casts(self) -> Iterator[Cell]:
        for source, result in permutations(ELEMENTS, 2):
            grows = source.bits < result.bits
            names = {
                (False, False): "zext sext" if grows else "trunc",
                (False, True): "sitofp uitofp",
                (True, False): "fptosi fptoui fptosi.sat fptoui.sat" + " lrint" * (result.bits >= 32),
                (True, True): "fpext" if grows else "fptrunc",
            }[source in FLOATS, result in FLOATS]
            registers = 1 if HALF in (source, result) else 4 if self.machine.core.register_bits == 128 else 2
            for op, lanes in product(names.split(), self.counts(source, result, registers=registers)):
                before, after = shaped(source, lanes), shaped(result, lanes)
                line = f"{op} {before} %x to {after}"
                if OPERATIONS[op].kind == "intrinsic":
                    line = f"call {after} @llvm.{op}({before} %x)"
                yield Cell(f"{op} {source} {result}", lanes, function(after, [before], line.replace("%x", "%a")))
                if op in ("zext", "sext", "sitofp", "uitofp", "fpext") and lanes in self.counts(source):
                    probe = function(after, ["ptr"], f"%x = load {before}, ptr %a, align 1", line)
                    yield Cell(f"{op}.load {source} {result}", lanes, probe, [(f"load {source}", lanes)])

    def masks(self) -> Iterator[Cell]:
        """What becomes of the result of a compare of `element`s."""
        for element in INTEGERS:
            for lanes in self.counts(element, registers=1):
                type, mask, bits = shaped(element, lanes), shaped(I1, lanes), integer(lanes)
                uses = {op: (type, f"{op} {mask} %m to {type}") for op in ("zext", "sext")}
                if lanes > 1:
                    uses["bitcast"] = bits, f"bitcast {mask} %m to {bits}"
                    uses["extract"] = I1, f"extractelement {mask} %m, i32 1"
                    uses |= {op: (I1, f"call i1 @llvm.vector.{op}({mask} %m)") for op in ("reduce.or", "reduce.xor")}
                    probe = function(type, [bits], f"%m = bitcast {bits} %a to {mask}", f"sext {mask} %m to {type}")
                    yield Cell(f"mask.from-bits {element}", lanes, probe._replace(ignored=_FROM_MASK_REGISTER))
                for name, (result, line) in uses.items():
                    probe = function(result, [type] * 2, _compared(type), line)
                    yield Cell(f"mask.{name} {element}", lanes, probe, [_plain_compare(element, lanes)])

    def lanes(self) -> Iterator[Cell]:
        for element in ELEMENTS:
            per, loading, storing = 128 // element.bits, [(f"load {element}", 1)], [(f"store {element}", 1)]
            for lanes in self.counts(element, least=2):
                type, load = vector(element, lanes), f"%x = load {element}, ptr %b"
                store = f"store {element} %x, ptr %b"
                places = {"first": 0, "low": 1, "upper-first": per, "upper": per + 1}
                for place, lane in [*((name, at) for name, at in places.items() if at < lanes), ("variable", "%c")]:
                    insert = f"insertelement {type} %a, {element} %x, i64 {lane}"
                    extract, loaded = f"extractelement {type} %a, i64 {lane}", [type, "ptr", I64]
                    for name, probe, beyond in (
                        ("insert", function(type, [type, element, I64], insert.replace("%x", "%b")), []),
                        ("insert.load", function(type, loaded, load, insert), loading),
                        ("extract", function(element, loaded, extract), []),
                        ("extract.store", function("void", loaded, f"%x = {extract}", store), storing),
                    ):
                        yield Cell(f"{name}.{place} {element}", lanes, probe, beyond)
                first = f"%v = insertelement {type} poison, {element} %x, i64 0"
                splat = f"shufflevector {type} %v, {type} poison, <{lanes} x i32> zeroinitializer"
                yield Cell(f"broadcast {element}", lanes, function(type, [element], first.replace("%x", "%a"), splat))
                probe = function(type, ["ptr", "ptr"], load, first, splat)
                yield Cell(f"broadcast.load {element}", lanes, probe, loading)
            for filled, kind in product(range(1, per + 1), ("value", "load") if element is not HALF else ()):
                probe = gathering(self.machine, vector(element, per), [kind] * filled + ["poison"] * (per - filled))
                yield Cell(f"gather.{kind} {element}", filled, probe, loading * filled * (kind == "load"))

    def reductions(self) -> Iterator[Cell]:
        for element, (op, reduction) in product(ELEMENTS, REDUCTIONS.items()):
            if (element in FLOATS) == reduction.startswith("reduce.f") and op not in ("maxnum", "maximum"):
                for lanes in self.counts(element, least=2):
                    type, start = vector(element, lanes), {"fadd": f"{element} -0.0, ", "fmul": f"{element} 1.0, "}
                    flags = "reassoc nsz " if op in start else ""
                    line = f"call {flags}{element} @llvm.vector.{reduction}({start.get(op, '')}{type} %a)"
                    yield Cell(f"reduce.{op} {element}", lanes, function(element, [type], line))
                    if op in ("minnum", "minimum"):
                        probe = function(element, [type], line.replace("call", "call nnan"))
                        yield Cell(f"reduce.{op}.nnan {element}", lanes, probe)
