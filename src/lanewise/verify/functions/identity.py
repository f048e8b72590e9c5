"""Tells whether a function is unchanged. It reads the text, so it also serves what is not modelled or even parsed."""

import re

from lanewise.ir.module import Module

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_REFERENCE = re.compile(rf'^{_NAME}:|[%@]{_NAME}|[!#]\d+|"[^"]*"|;.*', re.M)
_DEBUG = re.compile(r"^    #dbg_.*\n|,? !dbg !\d+", re.M)
_TUNING = re.compile(r' ?"(?:target-cpu|target-features|tune-cpu|min-legal-vector-width)"="[^"]*"')


def fingerprint(module: Module, name: str) -> list[str]:
    """The function and all that it names, without debug information, the CPU, or the spelling of its own names."""
    numbers, pending = {f"@{name}": 0}, [module.function_text(name)]

    def respelt(found: re.Match[str]) -> str:
        word = found[0]
        if word.endswith(":") and word[0] != ";":
            word = "%" + word[:-1]
        if word[0] in ';"':
            return "" if word[0] == ";" else word
        if word[0] == "#":
            return _TUNING.sub("", module.attribute_text(word))
        if word not in numbers:
            numbers[word] = len(numbers)
            pending.append(_definition(module, word))
        return word if word[0] == "@" and numbers[word] else f"{word[0]}{numbers[word]}"

    words: list[str] = []
    for text in pending:
        words += _REFERENCE.sub(respelt, _DEBUG.sub("", text)).split()
    return words


def _definition(module: Module, word: str) -> str:
    if word[0] == "!":
        return "" if "!DI" in module.metadata(word)[:12] else module.metadata(word)
    if word[0] == "%":
        return module.type_text(word)
    variable = module.variable(word)
    return variable.line if variable else re.sub(rf" %{_NAME}(?=[,)])", "", module.header(word[1:]) or "")
