"""An explanation as text: coloured on a terminal, plain in a pipe or under NO_COLOR."""

import os
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from lanewise.report import wording
from lanewise.report.findings import Explanation, Finding, FunctionFindings
from lanewise.report.records import Position

_MOST_NAMES, _MOST_SOURCE = 12, 200
_STYLES = {"advice": "bold cyan", "mind": "yellow"}


def show(explanation: Explanation, most: int) -> None:
    """A project, or a file with a profile, is shown by its `most` dearest misses. Another file is shown whole."""
    is_plain = not sys.stdout.isatty() or bool(os.environ.get("NO_COLOR"))
    console = Console(color_system=None if is_plain else "auto", soft_wrap=True, highlight=False)
    is_ranked = explanation.units or explanation.ranking != "estimate"
    lines = _dearest(explanation, most) if is_ranked else _by_function(explanation)
    summary = _text((f"{' '.join([explanation.file, *explanation.flags])}: {explanation.summary}", "dim"))
    console.print(Text("\n").join([*lines, summary]))


def _text(*pieces: str | tuple[str, str]) -> Text:
    """Names and source lines are the user's, and must not drive the terminal."""
    styled = ((each, "") if isinstance(each, str) else each for each in pieces)
    return Text.assemble(*(("".join(c if c.isprintable() else " " for c in text), style) for text, style in styled))


def _dearest(explanation: Explanation, most: int) -> Iterator[Text]:
    misses = [each for each in explanation.findings if each[1].remark.cause]
    yield _text(f"{min(most, len(misses))} of {len(misses)} misses, {wording.RANKINGS[explanation.ranking]}")
    yield Text()
    for function, finding in misses[:most]:
        yield _text((f"{finding.share:.1%}  {function.qualified_name}", "bold"))
        yield from _finding(explanation, finding)
        yield Text()


def _by_function(explanation: Explanation) -> Iterator[Text]:
    quiet: dict[str, list[str]] = {}
    for function in explanation.functions:
        if function.findings or function.loops or function.vector_lines or wording.notes(function) != [function.note]:
            yield from _function(explanation, function)
            yield Text()
        else:
            quiet.setdefault(function.note, []).append(function.qualified_name)
    for note, names in quiet.items():
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        yield _text((", ".join(names[:_MOST_NAMES]), "bold"), more)
        yield _text(f"  . {note}")
        yield Text()


def _function(explanation: Explanation, function: FunctionFindings) -> Iterator[Text]:
    yield _text((function.qualified_name, "bold"), (f"  {function.position}" if function.position else "", "dim"))
    for finding in function.findings:
        yield from _finding(explanation, finding)
    for loop in (each for each in function.loops if not each.finding):
        mark, colour = ("+", "green") if loop.verdict.by else ("-", "red")
        yield _text("  ", (mark, f"bold {colour}"), f" {loop.shown}: ", (wording.loop_line(loop), colour))
    for note in wording.notes(function):
        yield _text(f"  . {note}")


def _finding(explanation: Explanation, finding: Finding) -> Iterator[Text]:
    mark, colour = ("-", "red") if finding.remark.cause else ("+", "green")
    where = f"{finding.positions[0]}: " if finding.positions else ""
    yield _text("  ", (mark, f"bold {colour}"), f" {where}", (wording.headline(finding), colour))
    shown = finding.culprits or finding.positions[:1]
    for line in sorted({each._replace(column=0) for each in shown}):
        columns = {each.column for each in finding.culprits if each._replace(column=0) == line}
        yield from _excerpt(explanation.source_line(line), line, columns, colour)
    for label, text in wording.details(finding):
        for at, row in enumerate(text.splitlines()):
            yield _text((f"    {'' if at else label:8}", "dim"), (row, _STYLES.get(label, "")))


def _excerpt(source: str, position: Position, columns: set[int], colour: str) -> Iterator[Text]:
    """One line, with a caret under each of `columns`, which count bytes."""
    if shown := source.strip()[:_MOST_SOURCE]:
        yield _text((f"{position.line:9} | ", "dim"), shown)
        indent = len(source) - len(source.lstrip())
        marked = {len(source.encode()[: each - 1].decode(errors="ignore")) - indent for each in columns if each}
        if carets := "".join("^" if index in marked else " " for index in range(len(shown))).rstrip():
            yield _text((f"{'':9} | ", "dim"), (carets, f"bold {colour}"))
