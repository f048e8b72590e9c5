"""Whether two modules, and two functions, are for one target."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lanewise.ir.module import Module
from lanewise.verify.functions.identity import content, reached

_COMPARED_BY_MEANING = re.compile(r"[eEifvn]|p\d*:|a0?:[08]\b")  # entries of a data layout
_VENDOR = re.compile(r"-(?:pc|unknown)\b")
_FLAGS_FOR_TOOLS = re.compile(r"Dwarf|DWARF|[Dd]ebug|CodeView|Profile|LTO|SDK Version")
_PASSING = re.compile(r"^(?:define .*|  (?:\S+ = )?(?:\w*tail )?(?:call|invoke) (?!.*@llvm\.).*)", re.M)
_VECTOR = re.compile(r"<(vscale x )?(\d+) x (i\d+|\w+)")
_FLOAT = re.compile(r"\b(?:half|bfloat|float|double|fp128|x86_fp80|ppc_fp128)\b")
_FLOAT_ABI = re.compile(r"^-|soft|hard")  # features that change where a float is passed
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64}
_IN_ONE_REGISTER = 128  # every CPU of a target passes a vector up to this size alike
_ALWAYS_LEGAL = 256  # whatever "min-legal-vector-width" says


@lru_cache(1)
def target_difference(old: Module, new: Module) -> str:
    """Why nothing in one module can be compared with the other; else empty."""
    if old is new:
        return ""
    if not old.layout.agrees_with(new.layout) or _other_entries(old) != _other_entries(new):
        return "the data layouts differ"
    if _VENDOR.sub("", old.triple) != _VENDOR.sub("", new.triple):
        return "the target triples differ"
    if _lines(old, "module asm .*") != _lines(new, "module asm .*"):
        return "the modules' assembly differs"
    before, after = (dict(each.split(" = comdat ") for each in _lines(side, r"\$.*")) for side in (old, new))
    if any(before[name] != after[name] for name in before.keys() & after.keys()):
        return "the modules' comdats differ"
    return "the module flags differ" if _flags(old) != _flags(new) else ""


def aligns_aggregates(module: Module) -> bool:
    """Whether the data layout gives structs an alignment of their own."""
    return any(entry[0] == "a" for entry in _other_entries(module))


def cpu_changes_calls(old: Module, old_name: str, new: Module, new_name: str) -> bool:
    """Whether a change of CPU may change where the function, or a call in it, passes a value."""
    before, after = old.function_attributes(old_name), new.function_attributes(new_name)
    differing = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    cpu = {"target-cpu", "target-features"}
    if old is not new and cpu.isdisjoint(before):  # it is compiled for whichever CPU the other module was given
        differing -= cpu
    if differing.isdisjoint({*cpu, "min-legal-vector-width"}):
        return False
    text = "\n".join(_PASSING.findall(new.function_text(new_name)))
    text = "\n".join([text, *(new.type_text(name) for name in reached(new, text))])
    widest = max(_vector_sizes(text), default=0)
    if differing.isdisjoint(cpu):
        return widest > _ALWAYS_LEGAL
    features = [set(each.get("target-features", "").split(",")) for each in (before, after)]
    moves_floats = any(map(_FLOAT_ABI.search, features[0] ^ features[1]))
    return widest > _IN_ONE_REGISTER or (moves_floats and bool(widest or _FLOAT.search(text)))


def _vector_sizes(text: str) -> Iterator[int]:
    for is_scalable, count, element in _VECTOR.findall(text):
        bits = max(int(element[1:]), 8) if element[0] == "i" else _BITS.get(element, 128)
        yield _IN_ONE_REGISTER + 1 if is_scalable else int(count) * bits


def _other_entries(module: Module) -> set[str]:
    return {entry for entry in module.layout.text.split("-") if entry and not _COMPARED_BY_MEANING.match(entry)}


def _lines(module: Module, pattern: str) -> list[str]:
    return re.findall(f"^{pattern}", module.text, re.M)


def _flags(module: Module) -> set[tuple[str, ...]]:
    nodes = re.findall(r"!\d+", "".join(_lines(module, r"!llvm\.module\.flags = .*")))
    return {content(module, each) for each in nodes if not _FLAGS_FOR_TOOLS.search(module.metadata_operands(each)[1])}
