"""Compares by content, whatever the numbers of metadata and of attribute groups.

It reads the text, so it also serves what is not modelled or even parsed.
"""

import re

from lanewise.ir.module import Module
from lanewise.verify.semantics.signatures import CPU, declared, name_in, words_in

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_IGNORED = r"^    #dbg_.*|,? ?!(?:dbg|DIAssignID) !\d+|;.*"
_TOKEN = re.compile(rf'{_IGNORED}|(^{_NAME}:|[%@]{_NAME}|[!#]\d+|"[^"]*"|[-+\w.$]+|\S)', re.M)
_NODE = re.compile(r"!\d+")
_DEBUG_NODE = re.compile(r"(distinct )?!DI")


def tokens(module: Module, text: str) -> list[str]:
    """Without comments, debug information and the CPU, and with the attributes of each group in its place."""
    found = []
    for token in filter(None, _TOKEN.findall(text)):
        if token[0] == "#":
            kept = (word for word in words_in(module.attribute_text(token)) if name_in(word) not in CPU)
            found += tokens(module, " ".join(kept))
        else:
            found.append("%" + token[:-1] if len(token) > 1 and token[-1] == ":" else token)
    return found


def fingerprint(module: Module, name: str) -> list[list[str]]:
    """The function and all that it names, without the spelling of its own name and of its local names."""
    numbers, pending, found = {f"@{name}": 0}, [module.function_text(name)], []
    for text in pending:
        found.append(words := tokens(module, text))
        for at, word in enumerate(words):
            if _is_reference(word):
                if word not in numbers:
                    numbers[word] = len(numbers)
                    pending.append(_definition(module, word))
                if word[0] != "@" or not numbers[word]:
                    words[at] = f"{word[0]} {numbers[word]}"
    return found


def content(module: Module, text: str) -> tuple[str, ...]:
    """The text and the metadata that it names. A distinct node is more than its content, so it keeps its number."""
    numbers, pending, found = dict[str, int](), [text], []
    for each in pending:
        for word in tokens(module, each):
            if _NODE.fullmatch(word):
                definition = _definition(module, word)
                if word not in numbers:
                    numbers[word] = len(numbers)
                    pending.append(definition)
                found.append(word if definition.startswith("distinct") else f"! {numbers[word]}")
            else:
                found.append(word)
        found.append("")
    return tuple(found)


def reached(module: Module, text: str) -> set[str]:
    """The globals and types that the text names, and those named in turn. Of a function, only the header is read."""
    seen, pending = set[str](), [text]
    for each in pending:
        names = set(filter(_is_reference, tokens(module, each))) - seen
        seen |= names
        pending += [_definition(module, name) for name in names]
    return {name for name in seen if name[0] == "@" or module.type_text(name)}


def _is_reference(token: str) -> bool:
    return token[0] in "%@!" and len(token) > 1


def _definition(module: Module, name: str) -> str:
    if name[0] == "!":
        return "" if _DEBUG_NODE.match(module.metadata(name)) else module.metadata(name)
    if name[0] == "%":
        return module.type_text(name)
    if signature := declared(module, name[1:]):
        places = (" ".join(word for word in sorted(words) if name_in(word) not in CPU) for words in signature.places)
        return " | ".join(
            ["define" if module.defines(name[1:]) else "declare", *places, signature.types, signature.rest]
        )
    return module.global_text(name)
