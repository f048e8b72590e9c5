"""The attributes of a function or of a call, place by place, and the lists of those that the checker understands.

An attribute is one of these:

    a hint      changes no behaviour, and may come and go
    a value's   is modelled, as poison or undefined behaviour
    a promise   may be dropped; new code needs a reason to have it
    fixed       must be the same on both sides. So is whatever no list names
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.syntax import Cursor

Words = frozenset[str]
_NAME = re.compile(r'"[^"]*"|[^ (=]+')
_WORD = re.compile(r'"[^"]*"(?:="[^"]*")?|[\w=]+(?:\((?:"[^"]*"|[^)])*\))?')


def _enums(text: str) -> Words:
    return frozenset(text.split())


def _strings(text: str) -> Words:
    return frozenset(f'"{each}"' for each in text.split())


CPU = _strings("target-cpu target-features tune-cpu min-legal-vector-width")  # see functions/targets.py
_HINTS = (
    _enums("alwaysinline cold hot inlinehint minsize noinline nomerge noprofile optdebug optforfuzzing optnone optsize")
    | _enums("skipprofile nooutline local_unnamed_addr")
    | _strings("prefer-vector-width no-trapping-math function-inline-cost inline-remark use-sample-profile")
    | CPU
)
_OF_VALUES = _enums("noundef nonnull align range nofpclass dereferenceable dereferenceable_or_null")
# The fast-math flags that an attribute gives to each operation of its function.
FAST_MATH = {
    '"no-nans-fp-math"="true"': {"nnan"},
    '"no-infs-fp-math"="true"': {"ninf"},
    '"no-signed-zeros-fp-math"="true"': {"nsz"},
    '"approx-func-fp-math"="true"': {"afn"},
    '"less-precise-fpmad"="true"': {"contract"},
    '"unsafe-fp-math"="true"': {"reassoc", "nsz", "arcp", "contract", "afn"},
}
_PROMISES = (
    _enums("memory mustprogress nocallback nocreateundeforpoison nodivergencesource nofree norecurse noreturn nosync")
    | _enums("nounwind speculatable willreturn allocalign allocptr allockind allocsize vscale_range")
    | _enums("captures dead_on_return dead_on_unwind initializes noalias readnone readonly returned writable writeonly")
)
DENORMAL_MODES = _strings("denormal-fp-math denormal-fp-math-f32")
# Fixed attributes of a function or a call that are modelled, or that leave the meaning of instructions alone.
_UNDERSTOOD = (
    _enums(
        "alignstack builtin convergent fn_ret_thunk_extern jumptable nobuiltin nocf_check noduplicate noimplicitfloat"
    )
    | _enums("nonlazybind noredzone null_pointer_is_valid safestack shadowcallstack speculative_load_hardening")
    | _enums("ssp sspreq sspstrong strictfp uwtable disable_sanitizer_instrumentation nosanitize_bounds")
    | _enums("nosanitize_coverage")
    | _strings("alloc-family branch-target-enforcement disable-tail-calls frame-pointer guarded-control-stack")
    | _strings("no-builtins no-jump-tables patchable-function-entry probe-stack sign-return-address stack-probe-size")
    | _strings("sign-return-address-key stack-protector-buffer-size stackrealign vector-function-abi-variant")
    | _strings("zero-call-used-regs modular-format use-soft-float no-frame-pointer-elim")
    | _strings("no-frame-pointer-elim-non-leaf correctly-rounded-divide-sqrt-fp-math")
    | DENORMAL_MODES
)
IN_MEMORY = ("byval(", "byref(", "sret(", "inalloca(", "preallocated(")  # the argument is what the pointer points to


def name_in(word: str) -> str:
    """
    >>> [name_in(each) for each in ("align 4", "memory(read)", '"frame-pointer"="all"')]
    ['align', 'memory', '"frame-pointer"']
    """
    return _NAME.findall(word)[0]  # type: ignore[no-any-return]


def is_hint(word: str) -> bool:
    return name_in(word) in _HINTS or word.replace('"false"', '"true"') in FAST_MATH.keys() - {word}


def is_promise(word: str) -> bool:
    return name_in(word) in _PROMISES or word in FAST_MATH


def is_understood(word: str) -> bool:
    """Whether code can be modelled in a function, or around a call, that has this function attribute."""
    return is_hint(word) or is_promise(word) or name_in(word) in _UNDERSTOOD or word.startswith('"no-builtin-')


def of_values(words: Words) -> Words:
    """The alignment of an argument in memory is part of the calling convention instead."""
    is_in_memory = any(word.startswith(IN_MEMORY) for word in words)
    return frozenset(word for word in words if name_in(word) in _OF_VALUES and not (is_in_memory and "align " in word))


def promises(words: Words) -> Words:
    return frozenset(filter(is_promise, words))


def fixed(words: Words) -> Words:
    return frozenset(word for word in words - of_values(words) if not is_hint(word) and not is_promise(word))


class Signature(NamedTuple):
    function: Words
    result: Words  # with the calling convention and, for a function, its linkage
    parameters: tuple[Words, ...]
    types: str = ""
    rest: str = ""  # a function's section, personality, metadata and the like

    @property
    def places(self) -> tuple[Words, ...]:
        return self.function, self.result, *self.parameters


def declared(module: Module, name: str) -> Signature | None:
    """That of a function which the module declares or defines."""
    header = module.header(name)
    return _parsed(module, header) if header else None


def at_site(call: Instruction, module: Module) -> Signature:
    """What the call itself says, without its callee's attributes."""
    assert call.call
    types = " ".join([call.type.text, call.call.signature, *(each.type.text for each in call.arguments)])
    parameters = tuple(map(frozenset, call.call.arguments))
    return Signature(_in_groups(module, call.call.attributes), frozenset(call.call.prefix), parameters, types)


def words_in(group: str) -> list[str]:
    """The attributes in the text of a group."""
    return _WORD.findall(group)


def _in_groups(module: Module, groups: Iterable[str]) -> Words:
    return frozenset(word for each in groups for word in words_in(module.attribute_text(each)))


@lru_cache(256)
def _parsed(module: Module, header: str) -> Signature:
    cursor = Cursor(module.layout, module.named_type, header.removesuffix(" {"))
    cursor.take()
    prefix = cursor.attributes(cursor.at_type)
    types, parameters = [cursor.type().text], []
    cursor.at += 2
    while not cursor.accept(")"):
        if cursor.accept("..."):
            types.append("...")
            continue
        types.append(cursor.type().text)
        parameters.append(frozenset(cursor.attributes(lambda: cursor.peek()[0] in ",)%")))
        cursor.at += cursor.peek()[0] == "%"
        cursor.accept(",")
    rest = [*(word for word in prefix if word[0] == "!"), *cursor.rest()]
    return Signature(
        _in_groups(module, (word for word in rest if word[0] == "#")),
        frozenset(word for word in prefix if word[0] != "!"),
        tuple(parameters),
        " ".join(types),
        " ".join(word for word in rest if word[0] != "#" and word not in _HINTS),
    )
