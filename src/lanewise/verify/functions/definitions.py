"""Whether what a function names means the same in both modules: types, variables, aliases and other functions."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from lanewise.ir.module import Module, Variable
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.verify.functions.identity import content, reached, tokens
from lanewise.verify.semantics.signatures import Signature, declared, fixed, of_values, promises

# A global with one of these first words is defined in another module, or may be dropped if this one does not use it.
_NOT_EXPORTED = ("external", "extern_weak", "private", "internal", "available_externally", "linkonce")
_PROFILES = ("prof", "section_prefix")


def differing(old: Module, new: Module, names: Iterable[str]) -> list[str]:
    """Those of the names whose new definition is not known to stand for the old."""
    return [] if old is new else [name for name in sorted(names) if not _agree(old, new, name)]


def differing_exports(old: Module, new: Module) -> Iterator[str]:
    """The variables and aliases in which other modules could see a difference, whether or not a function names them."""
    for name in dict.fromkeys([*old.global_names, *new.global_names]):
        texts = [text for side in (old, new) if (text := side.global_text(name))]
        if not all(text.startswith(_NOT_EXPORTED) for text in texts):
            try:
                differs = len(texts) == 1 or bool(differing(old, new, reached(old, name) | reached(new, name)))
            except (UnsupportedSyntax, RecursionError):
                differs = True
            if differs:
                yield name


def is_unnamed(variable: Variable) -> bool:
    """Whether its address is of no account, so that it may be merged with another."""
    return "unnamed_addr" in takewhile(lambda word: word not in ("global", "constant"), variable.line.split(" "))


def fixed_difference(old: Module, before: Signature, new: Module, after: Signature) -> str:
    """Something that must be the same in two signatures, and is not; else empty."""
    if before.types != after.types:
        return "the types"
    for ones, others in zip(before.places, after.places):
        if words := fixed(ones) ^ fixed(others):
            return min(words)
    if content(old, _without_profile(before.rest)) != content(new, _without_profile(after.rest)):
        return f"'{before.rest}' and '{after.rest}'"
    return ""


def _without_profile(rest: str) -> str:
    words = rest.split(" ")
    dropped = {
        at + step for at, word in enumerate(words) if word[1:] in _PROFILES and word[0] == "!" for step in (0, 1)
    }
    return " ".join(word for at, word in enumerate(words) if at not in dropped)


def _agree(old: Module, new: Module, name: str) -> bool:
    if name[0] == "%":
        before, after = old.type_text(name), new.type_text(name)
        return before == after or not before or not after
    texts = old.global_text(name), new.global_text(name)
    signatures = declared(old, name[1:]), declared(new, name[1:])
    if all(texts):
        return _globals_agree(old, new, name)
    if any(texts):  # a table that came or went is modelled by its contents
        variable = old.variable(name) or new.variable(name)
        return bool(variable and variable.constant) and not any(signatures)
    if not signatures[0] or not signatures[1]:  # then only one side can call it
        return True
    if old.defines(name[1:]) != new.defines(name[1:]) or fixed_difference(old, signatures[0], new, signatures[1]):
        return False
    return all(
        promises(after) | of_values(after) <= before
        for before, after in zip(signatures[0].places, signatures[1].places)
    )


def _globals_agree(old: Module, new: Module, name: str) -> bool:
    """A variable may gain alignment, unless it shares a section with others."""
    before, after = old.variable(name), new.variable(name)
    if before and after and before.align != after.align:
        needed = before.align or (old.layout.alignment(before.type) if old.layout.is_sized(before.type) else 0)
        if not 0 < needed <= after.align or "section" in tokens(old, before.line):
            return False
    return _unaligned(old, name) == _unaligned(new, name)


def _unaligned(module: Module, name: str) -> list[str]:
    words = [word for word in content(module, module.global_text(name)) if word != "local_unnamed_addr"]
    if "align" in words:
        at = words.index("align")
        del words[at - 1 : at + 2]
    return words
