"""Finds the pairs of functions that `lanewise verify` checks."""

from typing import NamedTuple

from lanewise.drivers.files import read_module
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.verify.functions.definitions import differing_exports


class Pair(NamedTuple):
    old: Module
    old_name: str
    new: Module
    new_name: str


class Pairing(NamedTuple):
    pairs: list[Pair]
    unpaired: list[str]  # a line about each function that has no partner
    differing: list[str]  # the globals in which other modules could see a difference


def pairs_in(source: str, target: str | None) -> Pairing:
    """The pairs in one file or between two."""
    if source == target == "-":
        raise InputError("only one of the modules can come from stdin")
    content, name = read_module(source)
    old = Module(exchange.read(content, name))
    if target is None:
        return _within(old, name)
    new_content, new_name = read_module(target)
    new = Module(exchange.read(new_content, new_name))
    if new.triple and not old.triple:  # as after `opt -mtriple`
        old = Module(exchange.read(content, name, new.triple))
    shared = set(old.function_names).intersection(new.function_names)
    if not shared and (old.function_names or new.function_names):
        raise InputError(f"{name} and {new_name} define no function of the same name")
    unpaired = [
        f"@{function}: skipped: only {file} defines it"
        for module, file in ((old, name), (new, new_name))
        for function in module.function_names
        if function not in shared
    ]
    pairs = [Pair(old, each, new, each) for each in old.function_names if each in shared]
    return Pairing(pairs, unpaired, list(differing_exports(old, new)))


def _within(module: Module, file: str) -> Pairing:
    pairs, unpaired, names = [], [], module.function_names
    for name in names:
        stem = name.removeprefix('"')[:3]
        if stem in ("src", "tgt"):
            partner = name.replace(stem, "tgt" if stem == "src" else "src", 1)
            if partner not in names:
                unpaired.append(f"@{name}: skipped: there is no @{partner}")
            elif stem == "src":
                pairs.append(Pair(module, name, module, partner))
    if not pairs:
        raise InputError(f"{file} defines no pair of @src and @tgt; to compare two modules, name both")
    return Pairing(pairs, unpaired, [])
