"""Optimizes one module, and sorts what the passes said by function and source position."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from lanewise.drivers.explain.loops import Statements, source_loops
from lanewise.drivers.opt import optimize_source
from lanewise.ir.module import Module
from lanewise.options import Options
from lanewise.report.evidence import lanes_by_place, vector_work
from lanewise.report.findings import Finding, FunctionFindings
from lanewise.report.names import qualified, unescaped
from lanewise.report.positions import DebugInfo
from lanewise.report.records import LEFT_TO_LLVM, LOOP_PASS, Position, Remark, Report
from lanewise.report.verdicts import LoopVerdict, loop_verdicts

Choice = Callable[[list[FunctionFindings]], Iterable[FunctionFindings]]
Finisher = Callable[[str, Report], str]  # gives the IR that the back end gets for our output


class Analysis(NamedTuple):
    module: Module  # as it came
    info: DebugInfo
    functions: dict[str, FunctionFindings]  # by symbol
    report: Report
    output: str


def debug_node(text: str) -> str:
    """That of an instruction or a function's header."""
    found = re.search(r" !dbg (!\d+)", text)
    return found[1] if found else ""


def analyse(ir: str, name: str, options: Options, choose: Choice, finish: Finisher, statements: Statements) -> Analysis:
    """`ir` is canonical text. Only the functions that are chosen are optimized."""
    module = Module(ir)
    info = DebugInfo(module.metadata)
    functions = {each.symbol: each for each in choose([_described(module, info, it) for it in module.function_names])}
    output, report = ir, Report()
    if functions:
        output, report = optimize_source(ir, name, replace(options, explain=True), list(functions))
    analysis, final = Analysis(module, info, functions, report, output), Module(finish(output, report))
    final_info, remarks = DebugInfo(final.metadata), {symbol: list[Remark]() for symbol in functions}
    for remark in report.remarks:
        remarks[remark.function].append(remark)
    for symbol, function in functions.items():
        lanes = lanes_by_place(final.function_text(symbol), final_info) if final.defines(symbol) else {}
        verdicts = _add_findings(analysis, function, remarks[symbol], lanes)
        function.loops = source_loops(function, verdicts, statements, module.function_text(symbol), info, lanes)
    return analysis


def _add_findings(
    analysis: Analysis, function: FunctionFindings, remarks: list[Remark], lanes: dict[tuple[Position, ...], int]
) -> list[tuple[LoopVerdict, Finding | None]]:
    """Returns the verdict on each loop of the IR, with the finding that tells it."""
    module, info, _, report, _ = analysis
    records = [each for each in report.loops if each.function == function.symbol]
    verdicts = loop_verdicts(records, remarks, lambda node: lanes.get(info.places(node), 0))
    told = [
        (each, _finding(info, each.remark, each) if each.by in ("", "lanewise", "llvm") else None) for each in verdicts
    ]
    function.findings = [finding for _, finding in told if finding]
    settled = {(each.remark.cause, node) for each in verdicts if each.record for node in each.record.own}
    for remark in remarks:
        if remark.kind == LEFT_TO_LLVM:
            for line in (each._replace(column=0) for each in report.located(remark.locations)):
                function.vector_lines[line] = max(remark.width, function.vector_lines.get(line, 0))
        elif remark.kind in ("plan", "jammed-rows", "branches") or (remark.cause and not remark.kind):
            is_echo = remark.pass_name == LOOP_PASS or any((remark.cause, it) in settled for it in remark.locations[:1])
            function.findings += [] if remark.cause and is_echo else [_finding(info, remark)]
        elif not remark.cause and not remark.guards and remark.pass_name != LOOP_PASS:
            function.folds[remark.pass_name, remark.proof] += 1
    if "optnone" in module.function_attributes(function.symbol):
        function.findings.append(_finding(info, Remark("the function is marked optnone", "unsupported")))
    return told


def _finding(info: DebugInfo, remark: Remark, verdict: LoopVerdict | None = None) -> Finding:
    def located(nodes: tuple[str, ...]) -> list[Position]:
        return list(dict.fromkeys(filter(None, map(info.position, nodes))))

    finding = Finding(remark, located(remark.locations), located(remark.culprits), verdict)
    finding.pack_positions = [located(each.locations) for each in remark.packs]
    nodes = (*remark.locations[:1], *verdict.record.own) if verdict and verdict.record else remark.locations
    finding.written = list(dict.fromkeys(info.places(node)[0] for node in nodes))
    return finding


def _described(module: Module, info: DebugInfo, symbol: str) -> FunctionFindings:
    text, subprogram = module.function_text(symbol), debug_node(module.header(symbol) or "")
    name, full_name = info.field(subprogram, "name") or unescaped(symbol), qualified(unescaped(symbol))
    function = FunctionFindings(name, full_name if symbol[:2] == "_Z" else name, symbol, info.position(subprogram))
    for lanes, node in vector_work(text):
        if position := info.position(node):
            line = position._replace(column=0)
            function.vector_lines[line] = max(lanes, function.vector_lines.get(line, 0))
    scopes = {scope for node in set(re.findall(r", !dbg (!\d+)", text)) for scope in info.subprograms(node)}
    function.inlined = sorted({info.field(each, "name") for each in scopes - {subprogram}} - {""})
    return function
