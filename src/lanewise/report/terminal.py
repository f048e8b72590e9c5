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


def show(explanation: Explanation) -> None:
    is_plain = not sys.stdout.isatty() or bool(os.environ.get("NO_COLOR"))
    console = Console(color_system=None if is_plain else "auto", soft_wrap=True, highlight=False)
    console.print(Text("\n").join(_lines(explanation)))


def _text(*pieces: str | tuple[str, str]) -> Text:
    """Names and source lines are the user's, and must not drive the terminal."""
    styled = ((each, "") if isinstance(each, str) else each for each in pieces)
    return Text.assemble(*(("".join(c if c.isprintable() else " " for c in text), style) for text, style in styled))


def _lines(explanation: Explanation) -> Iterator[Text]:
    quiet: dict[str, list[str]] = {}
    for function in explanation.functions:
        if function.findings or function.vector_lines or function.folds:
            yield from _function(explanation, function)
            yield Text()
        else:
            quiet.setdefault(function.note, []).append(function.name)
    for note, names in quiet.items():
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        yield _text((", ".join(names[:_MOST_NAMES]), "bold"), more)
        yield _text(f"  . {note}")
        yield Text()
    yield _text((f"{' '.join([explanation.file, *explanation.flags])}: {explanation.summary}", "dim"))


def _function(explanation: Explanation, function: FunctionFindings) -> Iterator[Text]:
    yield _text((function.name, "bold"), (f"  {function.position}" if function.position else "", "dim"))
    for finding in function.findings:
        yield from _finding(explanation, finding)
    for note in filter(None, (function.note, wording.folds(function))):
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
        yield _text((f"    {label:8}", "dim"), (text, _STYLES.get(label, "")))


def _excerpt(source: str, position: Position, columns: set[int], colour: str) -> Iterator[Text]:
    """One line, with a caret under each of `columns`, which count bytes."""
    if shown := source.strip()[:_MOST_SOURCE]:
        yield _text((f"{position.line:9} | ", "dim"), shown)
        indent = len(source) - len(source.lstrip())
        marked = {len(source.encode()[: each - 1].decode(errors="ignore")) - indent for each in columns if each}
        if carets := "".join("^" if index in marked else " " for index in range(len(shown))).rstrip():
            yield _text((f"{'':9} | ", "dim"), (carets, f"bold {colour}"))
