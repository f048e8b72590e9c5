"""Names the memory that an access reaches, as the user knows it."""

import re
from collections.abc import Iterable, Sequence

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.arrays import runtime_allocation
from lanewise.ir.function import Function, Instruction
from lanewise.ir.values import Argument, Global, Value

Group = Sequence[Instruction]  # accesses through one pointer
_MADE_UP = re.compile(
    r"(array(idx|decay|init)|add|incdec|gep|scevgep|invariant|retval|cleanup|cond|call|tmp|phi|__\w+)\d*"
)


def pointer_name(aliasing: Aliasing, access: Instruction) -> str:
    match _origins(aliasing, access):
        case [Argument() as argument] if not argument.name:
            return f"parameter {access.parent.function.arguments.index(argument) + 1}"
        case [Argument(name=name) | Instruction(op="alloca", name=str(name))]:
            return f"`{str(name).strip(chr(34)).removeprefix('arg.').split('.')[0] or name}`"
        case [Global(text=text)]:
            return f"`{text[1:]}`"
        case [Instruction(op="load", operands=[Global(text=text)])]:
            return f"`{text[1:]}`"
        case [Instruction(op="load", operands=[Instruction(op="getelementptr", name=str(name))])] if _is_field(name):
            return f"`{name.strip(chr(34)).split('.')[0]}`"
        case [Instruction(op="load") as load] if runtime_allocation(load):
            return "an array that the function makes"
        case [Instruction(op="load")]:
            return "a pointer read from memory"
    return "an array"


def variable_name(phi: Instruction) -> str:
    """That of the variable which a phi holds; empty if LLVM has made it up."""
    found = re.match(r'"?([^\W\d][\w\\]*|\\[\w\\]+)(?:\.addr|\.sroa)?\.\d', phi.name or "")
    return f"`{found[1]}`" if found and not _MADE_UP.fullmatch(found[1]) else ""


def _is_field(name: str) -> bool:
    """clang names the address of a field after it. A number at its end may be the user's or LLVM's, and is unsure."""
    return not _MADE_UP.fullmatch(first := name.strip('"').split(".")[0]) and bool(first) and not first[-1].isdigit()


def overlaps_ruled_out(
    function: Function, pairs: Sequence[tuple[Group, Group]]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """That the groups of each pair lie apart: in words, and as the parameters whose `noalias` would say as much."""
    aliasing = Aliasing(function)
    apart: dict[str, dict[str, None]] = {}
    parameters: set[int] = set()
    for pair in pairs:
        written, other = (group[0] for group in sorted(pair, key=lambda group: all(it.op == "load" for it in group)))
        names = pointer_name(aliasing, written), pointer_name(aliasing, other)
        apart.setdefault(names[0], {})[names[1] if names[0] != names[1] else f"other parts of {names[1]}"] = None
        if not parameters.intersection(_parameters(aliasing, other)):
            parameters.update(_parameters(aliasing, written) or _parameters(aliasing, other))
    texts = (f"{name} does not overlap {' or '.join(others)}" for name, others in apart.items())
    return tuple(texts), tuple(sorted(parameters))


def _origins(aliasing: Aliasing, access: Instruction) -> Iterable[Value]:
    return aliasing.objects(aliasing.address(access).base) or ()


def _parameters(aliasing: Aliasing, access: Instruction) -> list[int]:
    arguments = access.parent.function.arguments
    found = (each for each in _origins(aliasing, access) if isinstance(each, Argument))
    return [arguments.index(each) for each in found if "noalias" not in each.attributes]
