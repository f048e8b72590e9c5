"""Whether a function may be running more than once on one stack."""

from lanewise.analysis.arrays import FALLBACK
from lanewise.ir.function import Function
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.values import Global


def may_recurse(function: Function) -> bool:
    """It may if it, or a function that it names, names it or calls what the module does not show.

    Of the functions that are only declared, those of Numba's own making and calls into Python may do anything.
    """
    module, defined = function.module, set(function.module.function_names)
    seen, pending = {function.name}, [function]
    while pending:
        for it in pending.pop().instructions():
            if it.op in ("call", "invoke") and not it.callee:
                return True
            for name in (each.text[1:] for each in it.operands if isinstance(each, Global)):
                if name == function.name or (name == it.callee and name not in defined and _calls_back(name, function)):
                    return True
                if name in defined and name not in seen:
                    seen.add(name)
                    try:
                        pending.append(module.parse(name))
                    except UnsupportedSyntax:
                        return True
    return False


def _calls_back(declared: str, function: Function) -> bool:
    name = declared.strip('"')
    is_compiled = name.startswith("_ZN") and name != function.attributes.get(FALLBACK)
    is_leaf = "norecurse" in function.module.function_attributes(declared)
    return (is_compiled and not is_leaf) or name.startswith("PyObject_Call")
