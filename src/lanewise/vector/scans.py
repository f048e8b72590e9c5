"""Running totals across the lanes of a vector."""

from lanewise.ir.builder import Builder
from lanewise.ir.operations import identity
from lanewise.ir.values import Value


def scan(build: Builder, op: str, terms: Value) -> Value:
    """Lane i joins terms 0 to i. In each step the upper half of a block takes in the total of its lower half."""
    count, nothing, half = terms.type.count, identity(op, terms.type), 1
    while half < count:
        lower = [(lane & -half) - 1 if lane & half else count + lane for lane in range(count)]
        terms, half = build.operation(op, terms, build.shuffle(terms, nothing, lower)), 2 * half
    return terms
