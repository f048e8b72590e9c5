"""A function's copy for one level: the same operations, none of which that level's back end may fuse."""

import re

from lanewise.cost.targets.selection import target_for
from lanewise.ir.function import Function, Instruction, replace_uses
from lanewise.ir.module import Module
from lanewise.ir.printer import print_function
from lanewise.options import Options

_NODE = re.compile(r'"[^"]*"|!\d+')
_LOCAL = re.compile(r"(?:distinct )?!(?:\{|DI(?:Location|LexicalBlock|LocalVariable|Label|ImportedEntity|AssignID))")
_LINKAGE = re.compile(
    r"private|internal|weak|linkonce|(?:weak|linkonce)_odr|dso_(?:local|preemptable)|default|hidden|protected|dllexport"
)


def version_name(name: str, level: str) -> str:
    """Demanglers and profilers know the suffix as that of a clone.

    >>> version_name("f", "x86-64-v3"), version_name('"a b"', "x86-64-v4")
    ('f.x86_64_v3', '"a b.x86_64_v4"')
    """
    return re.sub(r'("?)$', rf".{level.replace('-', '_')}\1", name, count=1)


def copy_for(module: Module, name: str, level: str) -> str:
    """Its text, with its comdat. That of an inline function is shared among sources, as the function is."""
    copy = module.parse(name)
    unfuse(copy)
    for it in copy.instructions():
        if it.call and it.op in ("call", "invoke") and not it.callee.startswith("llvm."):
            it.update(call=it.call._replace(attributes=(*it.call.attributes, "noinline")))  # the linker would fuse it
    is_shared = any(each.endswith("_odr") for each in copy.prefix)
    linkage = ("linkonce_odr", "hidden") if is_shared else ("internal",)
    copy.name, copy.prefix = (
        version_name(name, level),
        (*linkage, *(it for it in copy.prefix if not _LINKAGE.fullmatch(it))),
    )
    suffix = re.sub(r" ?\bcomdat\b(?:\(.*?\))?| ?!(?!dbg|prof)[\w.]+ !\d+", "", copy.suffix)
    copy.suffix = re.sub(r"#\d+", lambda group: _for_level(module, group[0], level) + " comdat" * is_shared, suffix)
    return f"${copy.name} = comdat any\n" * is_shared + _with_own_scopes(module, print_function(copy))


def unfuse(function: Function) -> bool:
    """Spell out what a baseline does that has no fused multiply-add. True if that changes anything."""
    edits = function.edits
    for it in function.instructions() if "fma" not in target_for(function, Options()).features else ():
        flags = it.flags - {"contract"}
        if it.op == "fmuladd":
            place = {kind: node for kind, node in it.metadata.items() if kind == "dbg"}
            product = Instruction("fmul", it.type, it.operands[:2], flags, metadata=place)
            total = Instruction("fadd", it.type, (product, it.operands[2]), flags, metadata=place)
            for each in product, total:
                it.parent.insert(each, it)
            replace_uses(it, total)
            it.erase()
        elif flags != it.flags:
            it.update(flags=flags)
    return function.edits > edits


def _for_level(module: Module, group: str, level: str) -> str:
    """The baseline's features follow the level's, so that a -mno- flag still holds. So does a -mtune."""
    text = re.sub(r'"target-cpu"="[^"]*"', f'"target-cpu"="{level}"', module.attribute_text(group))
    return module.intern_attributes(text.replace(' "tune-cpu"="generic"', ""))


def _with_own_scopes(module: Module, text: str) -> str:
    """With a new copy of each node of debug information that belongs to the function alone."""
    subprogram = re.search(r" !dbg (!\d+)", text.partition("\n")[0])
    if not subprogram:
        return text
    retained = re.search(r"retainedNodes: (!\d+)", module.metadata(subprogram[1]))
    readers: dict[str, list[str]] = {}
    reached = list(dict.fromkeys([*_nodes_in(text), *(retained.groups() if retained else ())]))
    seen = set(reached)
    for node in reached:
        for part in _nodes_in(module.metadata(node)) if _LOCAL.match(module.metadata(node)) else ():
            readers.setdefault(part, []).append(node)
            reached += [part] * (part not in seen)
            seen.add(part)
    own = [subprogram[1], *(node for node in reached if "DIAssignID" in module.metadata(node))]
    twins = dict.fromkeys(own, "")
    for node in own:
        own += [each for each in dict.fromkeys(readers.get(node, ())) if each not in twins]
        twins.update(dict.fromkeys(readers.get(node, ()), ""))
    twins = {node: module.add_metadata("") for node in twins}

    def renumbered(part: str) -> str:
        return _NODE.sub(lambda found: twins.get(found[0], found[0]), part)

    for node, twin in twins.items():
        is_retained = retained and node == retained[1]  # its local types stay the baseline's
        kept = f"!{{{', '.join(it for it in module.metadata_operands(node) if it in twins)}}}"
        module.define_metadata(twin, renumbered(kept if is_retained else module.metadata(node)))
    if retained and retained[1] not in twins:
        twin = twins[subprogram[1]]
        module.define_metadata(twin, module.metadata(twin).replace(retained[0], "retainedNodes: !{}"))
    return renumbered(text)


def _nodes_in(text: str) -> list[str]:
    return [each for each in _NODE.findall(text) if each[0] == "!"]
