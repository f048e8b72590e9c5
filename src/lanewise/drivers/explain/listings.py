"""A function's IR after each pass, and its assembly, as lines that know their place in the source."""

import os
import re

from lanewise.drivers.explain.analysis import Analysis, debug_node
from lanewise.report.findings import FunctionFindings, Line
from lanewise.report.names import unescaped
from lanewise.report.records import Position

_ATTACHMENTS = re.compile(r"(?:,? ![\w.]+ !\d+)+(?= \{$|$)")
_FUNCTION = re.compile(r'^("[^"\n]*"|[^\s:]+):.*\n(?:\.?Lfunc_begin\d+:|.*\n\.?Lfunc_begin\d+:)', re.M)
_END = re.compile(r"^\.?Lfunc_end\d+:", re.M)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+(?:"[^"]*"\s+)?"((?:[^"\\]|\\.)*)"', re.M)
_NOISE = re.compile(r"\s*(?:$|[#;]|//|\.?L(?:tmp|func)|\S*\$local:|\.(?!LBB))")


def add_stages(analysis: Analysis) -> None:
    texts: dict[str, str] = {}
    for snapshot in analysis.report.snapshots:
        if texts.get(snapshot.function) != snapshot.text:
            texts[snapshot.function] = snapshot.text
            stage = snapshot.pass_name or "input", _ir_lines(analysis, snapshot.text)
            analysis.functions[snapshot.function].stages.append(stage)
    for symbol, function in analysis.functions.items():
        function.stages = function.stages or [("input", _ir_lines(analysis, analysis.module.function_text(symbol)))]


def _ir_lines(analysis: Analysis, text: str) -> list[Line]:
    lines = (line for line in text.split("\n") if not line.lstrip().startswith("#dbg_"))
    return [Line(_ATTACHMENTS.sub("", line), analysis.info.position(debug_node(line))) for line in lines]


def add_assembly(analysis: Analysis, text: str) -> None:
    files = {number: os.path.basename(_unquoted(path)) for number, path in _FILE.findall(text)}
    starts = {found[1].strip('"'): found.start() for found in _FUNCTION.finditer(text)}
    for function in analysis.functions.values():
        symbol = unescaped(function.symbol)
        start = starts.get(symbol, starts.get(f"_{symbol}", starts.get(f".L{symbol}")))
        if start is not None and (end := _END.search(text, start)):
            function.assembly = _assembly_lines(function, text[start : end.start()], files)


def _unquoted(name: str) -> str:
    """The assembler's strings have C's escapes."""
    return os.fsdecode(os.fsencode(name).decode("unicode_escape").encode("latin-1"))


def _assembly_lines(function: FunctionFindings, text: str, files: dict[str, str]) -> list[Line]:
    lines, own, position = [], function.position, None
    for line in text.split("\n"):
        if found := re.match(r"\s*\.loc\s+(\d+) (\d+) (\d+)", line):
            # LLVM's comment names the calls through which the code was inlined.
            frames = [(files.get(found[1], ""), found[2], found[3]), *re.findall(r"@\[ (.+?):(\d+):(\d+)", line)]
            places = (
                Position(own.file, int(row), int(column))
                for file, row, column in frames
                if own and int(row) and os.path.basename(file) == os.path.basename(own.file)
            )
            position = next(places, None)
        elif not _NOISE.match(line):
            code = re.sub(r"\s+(?:# |// |; ).*", "", line).expandtabs()
            lines.append(Line(code.replace(" " * 8, "  ", 1), position if line[0].isspace() else None))
    return lines
