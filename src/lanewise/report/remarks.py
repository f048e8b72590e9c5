"""Remarks in LLVM's two forms: a compiler's diagnostics, and the YAML that its remark tools read."""

import json
import re
from collections.abc import Iterator

from lanewise.report.names import unescaped
from lanewise.report.records import Position, Remark, Report

_NOWHERE = Position("<unknown>", 0, 0)


def llvm_pass_name(remark: Remark) -> str:
    """A plan is the SLP vectorizer's, whichever pass asked for it."""
    return "slp-vectorizer" if remark.kind == "plan" or not remark.pass_name else remark.pass_name


def selected(report: Report, made: re.Pattern[str] | None, missed: re.Pattern[str] | None) -> Iterator[Remark]:
    """The rewrites of the passes whose names `made` matches, and the misses of those that `missed` does."""
    for remark in report.remarks:
        if (pattern := missed if remark.cause else made) and pattern.search(llvm_pass_name(remark)):
            yield remark


def said(remark: Remark) -> str:
    if remark.cause == "unproved":
        return f"dropped, since its proof is {remark.proof}: {remark.message}"
    if remark.cause:
        return remark.refusal
    guards = f", if {' and '.join(remark.guards)}" if remark.guards else ""
    costs = f"cost {remark.cost_before:.4g} -> {remark.cost_after:.4g}, " if remark.cost_before else ""
    return f"{remark.message}{guards} ({costs}{remark.proof})"


def as_opt_prints(report: Report, remark: Remark) -> str:
    file, line, column = _position(report, remark)
    return f"remark: {file}:{line}:{column}: {said(remark)}"


def as_clang_prints(report: Report, remark: Remark, source: str) -> str:
    position = _position(report, remark)
    flag = f"-Rpass{'-missed' * bool(remark.cause)}={llvm_pass_name(remark)}"
    notes = (f"\n{each}: note: this is in the way" for each in report.located(remark.culprits))
    return f"{source if position is _NOWHERE else position}: remark: {said(remark)} [{flag}]{''.join(notes)}"


def as_yaml(report: Report, remark: Remark) -> str:
    """The arguments, joined, are the message."""
    name = (remark.cause or remark.kind).title().replace("-", "")
    lines = [
        f"--- !{'Missed' if remark.cause else 'Passed'}",
        f"Pass:            {llvm_pass_name(remark)}",
        f"Name:            {'Vectorized' if name == 'Plan' else name}",
    ]
    if (position := _position(report, remark)) is not _NOWHERE:
        lines.append(f"DebugLoc:        {_yaml_position(position)}")
    lines += [f"Function:        {_quoted(unescaped(remark.function))}", "Args:"]
    pieces = re.split(r"(?<=\(cost )(\S+)( -> )([^,]+)", said(remark), maxsplit=1)
    keys = ("String", "CostBefore", "String", "CostAfter", "String")
    lines += [f"  - {key + ':':17}{_quoted(piece)}" for key, piece in zip(keys, pieces)]
    for culprit in report.located(remark.culprits):
        lines += [f"  - Culprit:         ' (line {culprit.line})'", f"    DebugLoc:        {_yaml_position(culprit)}"]
    return "\n".join([*lines, "...\n"])


def _position(report: Report, remark: Remark) -> Position:
    return next(iter(report.located(remark.locations)), _NOWHERE)


def _yaml_position(position: Position) -> str:
    return f"{{ File: {_quoted(position.file)}, Line: {position.line}, Column: {position.column} }}"


def _quoted(text: str) -> str:
    """LLVM's reader strips single quotes and reads no escapes, so those are used only where YAML needs them.

    >>> print(_quoted("it's"), _quoted("two\\nlines"))
    'it''s' "two\\nlines"
    """
    return "'" + text.replace("'", "''") + "'" if text.isprintable() else json.dumps(text)
