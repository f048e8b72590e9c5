"""Explains one file: optimize it, try the remedies, rank the findings."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from lanewise.drivers.explain.advice import Subject, advise
from lanewise.drivers.explain.analysis import Analysis, analyse
from lanewise.drivers.explain.listings import add_assembly, add_stages
from lanewise.errors import InputError
from lanewise.options import Options
from lanewise.report.findings import Explanation, Finding, FunctionFindings
from lanewise.report.names import unescaped


def explain(subject: Subject, options: Options, patterns: list[str], with_listings: bool) -> Explanation:
    """Of the functions that `patterns` name, or that have inlined those; of all, if there is no pattern."""
    known: list[FunctionFindings] = []

    def choose(functions: list[FunctionFindings]) -> list[FunctionFindings]:
        known.extend(functions)
        named = {each for pattern in patterns for each in _named(functions, pattern)}
        return [each for each in functions if each in named or not patterns]

    listed = replace(subject.completed(options), snapshots=with_listings)
    analysis = analyse(subject.ir, subject.name, listed, choose, subject.finished, subject.statements())
    advise(subject, analysis, options)
    if with_listings:
        add_stages(analysis)
        try:
            add_assembly(analysis, subject.assembly(analysis.output, analysis.report))
        except InputError as error:
            analysis.report.warnings.append(str(error))
    functions = sorted(analysis.functions.values(), key=lambda each: each.importance, reverse=True)
    for function in functions:
        function.unit = subject.name
        _merge_findings(function)
        for finding in (each for each in function.findings if each.written):
            finding.remark.message = _as_written(finding.remark.message, subject.source(finding.written[0].file))
    explanation = Explanation(
        subject.name, subject.flags, functions, _sources(subject, analysis), analysis.report.warnings
    )
    explanation.unmatched = [each for each in patterns if not _named(known, each)]
    explanation.names = sorted({each.qualified_name for each in known})
    return explanation


def check_patterns(explanation: Explanation) -> None:
    for pattern in explanation.unmatched:
        names = ", ".join(explanation.names[:20]) or "none"
        raise InputError(f"{explanation.file} has no function '{pattern}' after inlining; among those left: {names}")


def _merge_findings(function: FunctionFindings) -> None:
    """The first of those that say the same of the same source stands for all."""
    distinct: dict[object, Finding] = {}
    standing: dict[Finding | None, Finding] = {}
    for each in sorted(function.findings, key=lambda each: each.importance, reverse=True):
        remark, place = each.remark, (*each.positions[:1], *each.written[:1] * bool(each.verdict))
        key = remark.cause, remark.width, remark.proof, remark.guards, bool(each.verdict), place or id(each)
        first = standing[each] = distinct.setdefault(key, each)
        first.copies += first is not each
    function.findings = list(distinct.values())
    for loop in function.loops:
        loop.finding = standing.get(loop.finding)


def _as_written(message: str, source: bytes) -> str:
    """LLVM numbers a name that a function has twice."""

    def is_there(name: str) -> bool:
        return bool(re.search(rb"\b%b\b" % name.encode(), source))

    return re.sub(
        r"`(\w+?)\d+`", lambda it: f"`{it[1]}`" if is_there(it[1]) and not is_there(it[0][1:-1]) else it[0], message
    )


def _named(functions: list[FunctionFindings], pattern: str) -> list[FunctionFindings]:
    last = pattern.split("::")[-1]
    hosts = [each for each in functions if any(fnmatchcase(_bare(name), last) for name in each.inlined)]
    return [each for each in functions if _matches(each, pattern)] or hosts


def _bare(name: str) -> str:
    return re.sub(r"(?<=\w)<.*", "", name)


def _matches(function: FunctionFindings, pattern: str) -> bool:
    """By name, with or without template arguments, or by symbol. Scopes are looked for in the mangled symbol."""
    symbol, (*scopes, last) = unescaped(function.symbol), pattern.split("::")
    names = function.name, _bare(function.name), symbol
    in_scope = all(f"{len(each)}{each}" in symbol for each in scopes if each)
    return pattern in (*names, function.qualified_name) or (in_scope and any(fnmatchcase(it, last) for it in names))


def _sources(subject: Subject, analysis: Analysis) -> dict[str, list[str]]:
    files = {each.position.file: None for each in analysis.functions.values() if each.position}
    contents = {file: subject.source(file) for file in files}
    return {
        file: [line.decode("utf-8-sig", "replace") for line in text.splitlines()] for file, text in contents.items()
    }
