"""python -m scripts.cost_tables.accuracy [-v] [NAME ...]: the model beside the back end, on code outside the tables."""

import sys
from collections.abc import Iterator
from random import Random
from statistics import fmean

from lanewise.cost.targets.families import FAMILIES, Family
from lanewise.cost.targets.interface import Target
from lanewise.cost.targets.selection import target_named
from lanewise.ir.types import DOUBLE, FLOAT, I8, I16, I32, I64, FloatType, vector

from .backend import Probe, measure
from .masks import random_mask, shuffling
from .probes import function, gathering

SAMPLES = 300


def samples(machine: Family, target: Target) -> Iterator[tuple[str, str, Probe, float]]:
    """Each is its kind, a description, the code, and the model's weight for it."""
    random = Random(1)
    for _ in range(SAMPLES):
        element = random.choice((I8, I16, I32, I32, I64, FLOAT, FLOAT, DOUBLE))
        fitting = [
            n for n in (2, 3, 4, 4, 6, 8, 8, 12, 16, 32) if 32 <= n * element.bits <= 2 * machine.core.register_bits
        ]
        count = random.choice(fitting)
        type, mask = vector(element, count), random_mask(random, count, random.choice((count, random.choice(fitting))))
        yield "shuffles", f"{type} {mask}", shuffling(element, count, mask), target.shuffle(type, mask).weight

        kinds = random.choice((["value"], ["load"], ["value", "load"], ["value", "value", "load", "constant"]))
        lanes = [kinds[0], *(random.choice(kinds) for _ in range(count - 1))]
        if count <= 12:
            weight = target.gather(type, lanes).weight + lanes.count("load") * target.load(element).weight
            yield "gathers", f"{type} {lanes}", gathering(machine, type, lanes), weight

        op = random.choice(("fadd", "fmul", "fdiv") if isinstance(element, FloatType) else ("add", "mul", "shl"))
        lines = [f"%{name} = load {type}, ptr %{place}, align 1" for name, place in ("xa", "yb")]
        lines += [f"%z = {op} {type} %x, %y", f"store {type} %z, ptr %c, align 1"]
        weight = 2 * target.load(type).weight + target.operation(op, type).weight + target.store(type).weight
        yield "load, operate, store", f"{op} {type}", function("void", ["ptr"] * 3, *lines), weight


def report(name: str, is_verbose: bool) -> None:
    machine = {family.name: family for family in FAMILIES}[name]
    drawn = list(samples(machine, target_named(machine.core.triple, machine.cpu, machine.features)))
    errors: dict[str, list[tuple[float, float]]] = {}
    for (kind, text, _, weight), real in zip(drawn, measure(machine, [probe for _, _, probe, _ in drawn])):
        errors.setdefault(kind, []).append((abs(weight - real.weight), real.weight))
        if is_verbose and abs(weight - real.weight) > max(2, real.weight / 2):
            print(f"  {text}: {weight:g} for {real.weight:g}")
    shares = (f"{kind} {fmean(e for e, _ in each) / fmean(w for _, w in each):.0%}" for kind, each in errors.items())
    print(f"{name}: mean error over mean weight: {'; '.join(shares)}")


for name in [each for each in sys.argv[1:] if each != "-v"] or [it.name for it in FAMILIES if it.name != "amdgpu"]:
    report(name, "-v" in sys.argv)
