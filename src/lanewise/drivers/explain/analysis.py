"""Optimizes one module, and sorts what the passes said by function and source position."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from lanewise.drivers.opt import optimize_source
from lanewise.ir.module import Module
from lanewise.options import Options
from lanewise.report.findings import Finding, FunctionFindings
from lanewise.report.positions import DebugInfo, unescaped
from lanewise.report.records import Position, Remark, Report

_VECTOR_WORK = re.compile(
    r"^  (?:store <|\S+ = (?:f?(?:add|sub|mul|div|neg|cmp)|icmp|and|or|xor|shl|[al]shr|select|.*call .*@llvm\.)\b)"
    r".*?(?:<|(?<=<))(?:vscale x )?(\d+) x .*!dbg (!\d+)",
    re.M,
)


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


def analyse(ir: str, name: str, options: Options, wanted: Callable[[FunctionFindings], bool]) -> Analysis:
    """`ir` is canonical text. Only the functions that are `wanted` are optimized."""
    module = Module(ir)
    info = DebugInfo(module.metadata)
    described = (_described(module, info, symbol) for symbol in module.function_names)
    functions = {each.symbol: each for each in described if wanted(each)}
    output, report = ir, Report()
    if functions:
        output, report = optimize_source(ir, name, replace(options, explain=True), list(functions))
    for remark in report.remarks:
        function = functions[remark.function]
        if remark.kind == "left-to-llvm":
            for line in (each._replace(column=0) for each in report.located(remark.locations)):
                function.vector_lines[line] = max(remark.width, function.vector_lines.get(line, 0))
        elif remark.kind in ("plan", "loops", "jammed-rows", "branches") or (remark.cause and not remark.kind):
            function.findings.append(Finding(remark, report.located(remark.locations), report.located(remark.culprits)))
        elif not remark.cause and not remark.guards:
            function.folds[remark.pass_name, remark.proof] += 1
    for function in functions.values():
        function.findings = _without_echoes(function.findings)
        if "optnone" in module.function_attributes(function.symbol):
            function.findings.append(Finding(Remark("the function is marked optnone", "unsupported"), [], []))
    return Analysis(module, info, functions, report, output)


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """That a loop's iterations are not lanes is said only if nothing else is said of the code in it."""
    loops = {each for each in findings if each.remark.pass_name == "iteration-lanes" and each.remark.cause}
    covered = {position for each in findings if each not in loops for position in each.positions}
    return [each for each in findings if each not in loops or covered.isdisjoint(each.positions)]


def _described(module: Module, info: DebugInfo, symbol: str) -> FunctionFindings:
    text, subprogram = module.function_text(symbol), debug_node(module.header(symbol) or "")
    vector_lines: dict[Position, int] = {}
    for lanes, node in _VECTOR_WORK.findall(text):
        if position := info.position(node):
            line = position._replace(column=0)
            vector_lines[line] = max(int(lanes), vector_lines.get(line, 0))
    name = info.field(subprogram, "name") or unescaped(symbol)
    return FunctionFindings(
        name, symbol, info.position(subprogram), vector_lines=vector_lines, has_loops="!llvm.loop" in text
    )
