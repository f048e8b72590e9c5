"""A module of IR as the subject of an explanation. Without debug information, it is its own source."""

import os
import re
from collections.abc import Mapping
from itertools import count

from lanewise.cost.targets.cpus import features_of
from lanewise.drivers.explain.advice import COST_CAUSES, Case, Recipe, Remedy, wider_cpus
from lanewise.drivers.explain.loops import Statements
from lanewise.drivers.explain.sources import source_at
from lanewise.drivers.files import read_module
from lanewise.drivers.opt import with_known_machine
from lanewise.errors import InputError
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.printer import Printer
from lanewise.ir.types import FloatType
from lanewise.llvm import exchange, jit
from lanewise.llvm.isolation import Crash, isolated
from lanewise.options import Options
from lanewise.report.findings import Finding, FunctionFindings
from lanewise.report.positions import DebugInfo
from lanewise.report.records import Report

_REMEDIES = {
    "overlap": [Remedy("mark {} noalias", "the program is undefined if the memory does overlap")],
    "reassociation": [
        Remedy("flag these operations reassoc nsz", "they round differently", ("reassoc", "nsz"), changes_results=True),
    ],
    "nan-order": [
        Remedy("flag these operations nnan nsz", "a NaN then gives poison", ("nnan", "nsz"), changes_results=True)
    ],
}
_TAKES_FLAGS = frozenset({"fadd", "fsub", "fmul", "fmuladd", "minnum", "maxnum", "select"})
_WITHOUT_RESULT = "store|br|ret|switch|unreachable|fence|invoke|resume|indirectbr|callbr|(?:(?:no|must)?tail )?call"
_STARTS = re.compile(rf'\s*(?:%(?:"[^"]*"|[-\w.$]+)\s*=|(?:{_WITHOUT_RESULT}|catchret|cleanupret)\b(?![-.$]|\s*:))')
_DEFINES = re.compile(r'\s*define\b[^@]*@("[^"]*"|[-\w.$]+)')


class IrFile:
    def __init__(self, path: str, flags: list[str], options: Options) -> None:
        content, self.name = read_module(path)
        self.flags, self._options = flags, options
        self.ir = exchange.read(content, self.name, options.triple)
        self._listings: dict[str, bytes] = {}
        if "!llvm.dbg.cu" not in self.ir:
            printed = f"{self.name} (as LLVM prints it)"
            self._listings = {self.name: b"" if exchange.is_bitcode(content) else content, printed: self.ir.encode()}
            self.ir = exchange.read(_with_own_lines(self.ir, self._listings), self.name)
        self._module = Module(self.ir)

    def completed(self, options: Options, recipe: Recipe = ()) -> Options:
        return options

    def remedies(self, cause: str, function: FunctionFindings, finding: Finding) -> list[Remedy]:
        attributes, options = self._module.function_attributes(function.symbol), self._options
        if cause in COST_CAUSES and "target-cpu" not in attributes and options.cpu != "native":
            features = features_of("x86", options.cpu, f"{attributes.get('target-features', '')},{options.features}")
            cpus = wider_cpus(self._module.triple, features)
            return [Remedy(f"pass -mcpu={cpu}", f"the code then needs a CPU of level {cpu}", cpu=cpu) for cpu in cpus]
        return _REMEDIES.get(cause, [])

    def parameter_names(self, function: FunctionFindings, parameters: tuple[int, ...]) -> list[str]:
        return [self._names(function)[index] for index in parameters]

    def changed(self, recipe: Recipe, cases: list[Case], marks: Mapping[FunctionFindings, list[str]]) -> str:
        module, flags = Module(self.ir), {flag for remedy in recipe for flag in remedy.flags}
        info = DebugInfo(module.metadata)
        for described, marked in marks.items():
            function = module.parse(described.symbol)
            for argument, name in zip(function.arguments, self._names(described)):
                argument.attributes += ("noalias",) * (name in marked)
            positions = {each for case in cases if case.function is described for each in case.finding.positions}
            for it in function.instructions():
                if it.op in _TAKES_FLAGS and isinstance(it.type, FloatType):
                    if info.position(it.metadata.get("dbg", "")) in positions:
                        for each in it, *(test for test in it.operands[:1] if test.op == "fcmp"):
                            assert isinstance(each, Instruction)
                            each.update(flags=each.flags | flags)
            module.replace(function)
        return exchange.read(str(module), self.name)

    def diff(self, case: Case, marks: list[str]) -> str:
        return ""

    def statements(self) -> Statements:
        return {}

    def finished(self, ir: str, report: Report, recipe: Recipe = ()) -> str:
        return ir

    def assembly(self, ir: str, report: Report) -> str:
        options, _ = with_known_machine(self._options, self._module.triple)
        try:
            return isolated(lambda: jit.assembly(ir, cpu=options.cpu, features=options.features))[0]
        except (Crash, RuntimeError) as error:
            raise InputError(f"LLVM makes no assembly of {self.name}: {error}") from None

    def source(self, file: str) -> bytes:
        return self._listings.get(file) or source_at(file)

    def _names(self, function: FunctionFindings) -> list[str]:
        parsed = self._module.parse(function.symbol)
        return list(map(Printer(parsed).name, parsed.arguments))


def _with_own_lines(ir: str, listings: dict[str, bytes]) -> str:
    """`ir` with debug information that points into the first listing that has a line for each instruction."""
    lines, nodes = ir.split("\n"), list[str]()
    numbers = count(len(re.findall(r"^!\d+ = ", ir, re.M)))

    def add(text: str) -> str:
        nodes.append(f"!{(number := next(numbers))} = {text}")
        return f"!{number}"

    files = {name: add(f'!DIFile(filename: "{_escaped(name)}", directory: "")') for name in listings}
    places = {name: _instruction_lines(text) for name, text in listings.items()}
    unit = add(f"distinct !DICompileUnit(language: DW_LANG_C, file: {next(iter(files.values()))}, emissionKind: 2)")
    type = add("!DISubroutineType(types: !{})")
    for symbol, printed in _instruction_lines(ir.encode()).items():
        name = next(name for name in listings if len(places[name].get(symbol, ())) == len(printed))
        header, *instructions = places[name][symbol]
        where = f"file: {files[name]}, line: {header}, type: {type}, unit: {unit}"
        scope = add(f"distinct !DISubprogram({where}, spFlags: DISPFlagDefinition)")
        lines[printed[0] - 1] = f"{lines[printed[0] - 1].removesuffix('{')}!dbg {scope} {{"
        for end, line in zip(printed[1:], instructions):
            while lines[end].startswith(("   ", "  ]")):  # a switch, an invoke or a landingpad goes on
                end += 1
            lines[end - 1] += f", !dbg {add(f'!DILocation(line: {line}, scope: {scope})')}"
    named = [f"!llvm.dbg.cu = !{{{unit}}}"]
    if '"Debug Info Version"' not in ir:
        version = add('!{i32 2, !"Debug Info Version", i32 3}')
        named.append(f"!llvm.module.flags = !{{{version}}}")
    return "\n".join([*lines, *named, *nodes, ""])


def _instruction_lines(text: bytes) -> dict[str, list[int]]:
    """For each function, the line of its header and those at which its instructions start."""
    found: dict[str, list[int]] = {}
    current: list[int] = []
    for number, raw in enumerate(text.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.decode(errors="replace")
        if header := _DEFINES.match(line):
            current = found[header[1]] = [number]
        elif _STARTS.match(line):
            current.append(number)
        elif line.strip() == "}":
            current = []
    return found


def _escaped(name: str) -> str:
    return "".join(f"\\{byte:02X}" for byte in os.fsencode(name))
