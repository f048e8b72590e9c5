"""The way from a function to its versions: a test of one byte at its entry, and a jump.

An ifunc would change the function's address, and musl has none. This needs nothing of the loader, so it also works in
constructors and in static programs.
"""

import re
from collections.abc import Mapping
from importlib.resources import files

from lanewise.ir.module import Module
from lanewise.ir.printer import Printer, print_function
from lanewise.ir.types import VOID
from lanewise.report.positions import DebugInfo

_CALL = re.compile(r'^(  (?:\S+ = )?(?:\w*tail )?(?:call|invoke) [^@"\n]*@)("[^"]*"|[-\w.$]+)\(', re.M)
_BEFORE_RESULT = re.compile(r"\w+cc|zeroext|signext|inreg")  # what the ABI rests on
_OF_THE_ABI = re.compile(r"zeroext|signext|inreg|nest|(?:byval|sret|align)\b.*")


def with_dispatch(module: Module, name: str, versions: Mapping[int, str]) -> str:
    """The function's text, with jumps to `versions`, which are by the number of their level."""
    function = module.parse(name)
    header, label, *body = (module.function_text(name) if name in module.changed else print_function(function)).split(
        "\n"
    )
    header = re.sub(r"#\d+", lambda group: _reading_memory(module, group[0]), _without_memory(header))
    place = _at_the_start(module, header)
    printer, result = Printer(function), function.return_type
    arguments = [
        " ".join((it.type.text, *filter(_OF_THE_ABI.fullmatch, it.attributes), printer.name(it)))
        for it in function.arguments
    ]
    call = "call" if any("byval" in each for each in arguments) else "musttail call"
    start = " ".join((call, *filter(_BEFORE_RESULT.fullmatch, function.prefix), result.text))

    def jumps(level: str, tag: str, otherwise: str) -> list[str]:
        lines = []
        for number, version in sorted(versions.items(), reverse=True):
            own = f"lanewise.{tag}.v{number}"
            lines += [f"  %{own}.runs = icmp uge i8 {level}, {number}"]
            lines += [f"  br i1 %{own}.runs, label %{own}, label %{own}.not", f"{own}:"]
            lines += [
                f"  {f'%{own}.result = ' * (result is not VOID)}{start} @{version}({', '.join(arguments)}){place}"
            ]
            lines += ["  ret void" if result is VOID else f"  ret {result.text} %{own}.result", f"{own}.not:"]
        return [*lines, f"  br {otherwise}"]

    *known, last = jumps("%lanewise.level", "known", "i1 %lanewise.is_new, label %lanewise.first, label %lanewise.body")
    dispatch = [
        "  %lanewise.level = load atomic i8, ptr @lanewise.cpu_level monotonic, align 1" + place,
        *(*known, "  %lanewise.is_new = icmp eq i8 %lanewise.level, 0", last),
        *("lanewise.first:", f"  %lanewise.found = call i8 @lanewise.find_cpu_level(){place}"),
        *(*jumps("%lanewise.found", "first", "label %lanewise.body"), "lanewise.body:"),
    ]
    slots = next(at for at, line in enumerate(body) if not re.match(r"  \S+ = alloca (?!.*, i\d+ %)|    #dbg", line))
    rest = [line.replace(f", %{label[:-1]} ]", ", %lanewise.body ]") for line in body[slots:]]
    return "\n".join([header, label, *body[:slots], *dispatch, *rest])


def _at_the_start(module: Module, header: str) -> str:
    """The attachment that places an instruction there; empty without debug information."""
    if not (scope := re.search(r" !dbg (!\d+)", header)):
        return ""
    line = DebugInfo(module.metadata).field(scope[1], "scopeLine") or 0
    return f", !dbg {module.add_metadata(f'!DILocation(line: {line}, scope: {scope[1]})')}"


def _without_memory(attributes: str) -> str:
    return re.sub(r" (?:memory\(.*?\)|nosync|speculatable)(?= )", "", attributes)


def _reading_memory(module: Module, group: str) -> str:
    return module.intern_attributes(_without_memory(module.attribute_text(group)))


def calling(text: str, callees: Mapping[str, str]) -> str:
    """With its calls of some functions sent to others. Where it only takes an address, that stays."""
    return _CALL.sub(lambda found: f"{found[1]}{callees.get(found[2], found[2])}(", text)


def is_bound_here(module: Module, name: str) -> bool:
    """Whether a call is sure to reach this definition, or an equal one."""
    words = set((module.header(name) or "").partition("@")[0].split())
    is_local = words & {"dso_local", "internal", "private", "hidden", "protected", "linkonce_odr", "weak_odr"}
    return bool(is_local) and not words & {"weak", "linkonce"}


def level_finder(module: Module, is_hosted: bool) -> str:
    """Without a C library there is no environment."""
    text = files(__package__).joinpath("level.ll").read_text("utf-8")
    if not is_hosted:
        return text.replace("call ptr @getenv(ptr @lanewise.cap_name)", "inttoptr i64 0 to ptr")
    return text + "\ndeclare ptr @getenv(ptr)\n" * (not module.header("getenv") and not module.global_text("@getenv"))
