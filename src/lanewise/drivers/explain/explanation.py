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
from lanewise.report.positions import unescaped


def explain(subject: Subject, options: Options, patterns: list[str], with_listings: bool) -> Explanation:
    """Of the functions that `patterns` name; of all, if there is none."""
    known: list[FunctionFindings] = []
    options = subject.completed(options)

    def wanted(function: FunctionFindings) -> bool:
        known.append(function)
        return not patterns or any(_matches(function, each) for each in patterns)

    analysis = analyse(subject.ir, subject.name, replace(options, snapshots=with_listings), wanted)
    for pattern in patterns:
        if not any(_matches(function, pattern) for function in known):
            names = ", ".join(sorted({each.name for each in known})[:20]) or "none"
            raise InputError(f"{subject.name} has no function '{pattern}' after inlining; among those left: {names}")
    advise(subject, analysis, options)
    if with_listings:
        add_stages(analysis)
        try:
            add_assembly(analysis, subject.assembly(analysis.output, analysis.report))
        except InputError as error:
            analysis.report.warnings.append(str(error))
    functions = sorted(analysis.functions.values(), key=lambda each: each.importance, reverse=True)
    for function in functions:
        function.findings = _merged(sorted(function.findings, key=lambda each: each.importance, reverse=True))
    report = analysis.report
    sources = _sources(subject, analysis)
    return Explanation(subject.name, subject.flags, functions, sources, report.positions, report.warnings)


def _merged(findings: list[Finding]) -> list[Finding]:
    """The first of those that say the same of the same source stands for all."""
    distinct: dict[object, Finding] = {}
    for each in findings:
        remark = each.remark
        key = remark.cause, remark.width, remark.proof, remark.guards, tuple(each.positions[:1]) or id(each)
        first = distinct.setdefault(key, each)
        first.copies += first is not each
    return list(distinct.values())


def _matches(function: FunctionFindings, pattern: str) -> bool:
    """By name, with or without template arguments, or by symbol. Scopes are looked for in the mangled symbol."""
    symbol, (*scopes, last) = unescaped(function.symbol), pattern.split("::")
    names = function.name, re.sub(r"(?<=\w)<.*", "", function.name), symbol
    in_scope = all(f"{len(each)}{each}" in symbol for each in scopes if each)
    return pattern in names or (in_scope and any(fnmatchcase(name, last) for name in names))


def _sources(subject: Subject, analysis: Analysis) -> dict[str, list[str]]:
    files = {each.position.file: None for each in analysis.functions.values() if each.position}
    contents = {file: subject.source(file) for file in files}
    return {
        file: [line.decode("utf-8-sig", "replace") for line in text.splitlines()] for file, text in contents.items()
    }
