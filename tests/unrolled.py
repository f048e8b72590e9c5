"""Writes the repetitive IR that a vectorizer's tests need.

    kernel("void (ptr %p)", each(2, "%x$ = load i32, %p[$]; store i32 %x$, %p[$(i + 8)]"))

`each` repeats lines, with `$` as the lane and `$(...)` as an expression in it. `%p[k]` is the k-th element at `%p`.
"""

import itertools
import re

_ACCESS = re.compile(r"((?:%\S+ = load|store)(?: volatile| atomic)? (<.*?>|\w+).*), (%[\w.]+)\[(.+?)\](.*)")


def each(lanes, text):
    def lane(i):
        return re.sub(r"\$\(([^()]*(?:\([^()]*\)[^()]*)*)\)", lambda m: str(eval(m[1], {"i": i})), text).replace(
            "$", str(i)
        )

    return "\n".join(map(lane, range(lanes) if isinstance(lanes, int) else lanes))


def chain(op, type, terms, name="%r"):
    """`terms` joined from left to right. `op` is an instruction with its flags, or an intrinsic such as "@llvm.smax"."""
    lines, total = [], terms[0]
    for index, term in enumerate(terms[1:], 2):
        result = name if index == len(terms) else f"{name}.{index}"
        flags, is_call, callee = op.partition("@")
        step = (
            f"call {flags} {type} @{callee}({type} {total}, {type} {term})"
            if is_call
            else f"{op} {type} {total}, {term}"
        )
        lines.append(f"{result} = {step}")
        total = result
    return "\n".join(lines)


def kernel(signature, *parts, after=""):
    """The function @f. `signature` is "RESULT (ARGUMENTS) ATTRIBUTES"; `after` follows it in the module."""
    lines, numbers = [], itertools.count()
    for line in filter(None, map(str.strip, re.split(r"[;\n]", "\n".join(parts)))):
        if access := _ACCESS.fullmatch(line):
            start, type, base, index, rest = access.groups()
            address = f"%address.{next(numbers)}"
            lines.append(f"{address} = getelementptr inbounds {type}, ptr {base}, i64 {index}")
            line = f"{start}, ptr {address}{rest}"
        lines.append(line)
    result, _, rest = signature.partition(" (")
    ending = (
        [] if re.match(r"ret |br |unreachable", lines[-1]) else ["ret void" if result == "void" else f"ret {result} %r"]
    )
    return "\n".join([f"define {result} @f({rest} {{", *lines, *ending, "}", after])


def names(prefix, lanes):
    return [f"{prefix}{i}" for i in range(lanes)]
