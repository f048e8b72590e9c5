"""Takes a function back from a copy of its module that LLVM has worked on, and so has numbered afresh."""

from __future__ import annotations

import re
from collections.abc import Container

from lanewise.ir.module import Module

_ANCHOR = "!lanewise.nodes"
_REFERENCE = re.compile(r'@(?:"[^"]*"|[-\w.$]+)|"[^"]*"|[!#]\d+\b')


def anchor(module: Module) -> str:
    """A line for the copy that lists the module's nodes, by which they are known again."""
    return f"\n{_ANCHOR} = !{{{', '.join(module.metadata_names)}}}\n"


class Importer:
    """`copy` had the `anchor` of `module`. Nodes among `dropped` are left out of the lists that hold them."""

    def __init__(self, module: Module, copy: Module, dropped: Container[str]) -> None:
        self.module, self.copy, self.dropped = module, copy, dropped
        listed = re.search(rf"^{_ANCHOR} = !\{{(.*)\}}$", copy.text, re.M)
        self._nodes = {node: f"!{at}" for at, node in enumerate(listed[1].split(", ") if listed else ())}

    def adopt(self, name: str) -> bool:
        """From now on the module's function is as in the copy; unless it names a variable that differs there."""
        body, module = self.copy.function_text(name).partition("\n")[2], self.module
        names = dict.fromkeys(each for each in _REFERENCE.findall(body) if each[0] == "@")
        new = [each[1:] for each in names if not module.header(each[1:]) and each not in module.global_names]
        if not all((self.copy.header(each) or "").startswith("declare") for each in new):
            return False
        if any(_promises(module, each) != _promises(self.copy, each) for each in names):
            return False
        for each in new:
            module.declare(each, self._renumbered(self.copy.header(each) or ""))
        module.adopt(name, f"{module.header(name)}\n{self._renumbered(body)}")
        return True

    def _renumbered(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._reference(found[0]), text)

    def _reference(self, word: str) -> str:
        if word[0] == "#":
            return self.module.intern_attributes(self.copy.attribute_text(word))
        if word[0] == "!" and word not in self._nodes:
            self._nodes[word] = self.module.add_metadata("")  # first, since it may lead back to itself
            kept = re.sub(r", (!\d+)\b", lambda it: "" if it[1] in self.dropped else it[0], self.copy.metadata(word))
            self.module.define_metadata(self._nodes[word], self._renumbered(kept))
        return self._nodes.get(word, word)


def _promises(module: Module, name: str) -> str:
    """A variable's line, with its alignment, but for the numbers of its metadata and attributes."""
    return re.sub(r"[!#]\d+\b", "", module.global_text(name))
