"""A C or C++ file as the subject of an explanation. Remedies are made to a copy, or on clang's command line."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from lanewise.drivers.clang.arguments import options_in
from lanewise.drivers.clang.build import assembly, compile_job, following, scalar_ir
from lanewise.drivers.clang.installation import find_clang
from lanewise.drivers.explain.advice import COST_CAUSES, Case, Recipe, Remedy, wider_cpus
from lanewise.drivers.explain.analysis import debug_node
from lanewise.drivers.files import read_input, scratch_folder, write_output
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.report.findings import FunctionFindings
from lanewise.report.positions import DebugInfo
from lanewise.report.records import Report

_OURS = ("-gline-tables-only", "-gcolumn-info", "-gno-split-dwarf", "-fno-discard-value-names", "-w")
# Flags that would write files, or hide where the sources are.
_DROPPED = re.compile(
    r"-(?:o.*|c|S|emit-llvm|M[DPFTQJ].*|MMD|-?save-temps.*|ftime-trace.*|f.*optimization-record.*"
    r"|f(?:debug|file)-(?:prefix-map|compilation-dir)=.*)"
)
_NEVER_OVERLAP = "the program is undefined if what is written through these is also reached through another pointer"


def _flags(flags: str, caveat: str) -> Remedy:
    return Remedy(f"compile with {flags}", caveat, tuple(flags.split()))


_REMEDIES = {
    "errno": [_flags("-fno-math-errno", "math functions no longer set errno")],
    "reassociation": [
        _flags("-fassociative-math -fno-signed-zeros", "sums and products round differently, and -0.0 may become 0.0"),
        _flags("-ffast-math", "results round differently, and NaNs, infinities and -0.0 are no longer honoured"),
    ],
    "nan-order": [_flags("-ffinite-math-only -fno-signed-zeros", "NaNs, infinities and -0.0 are no longer honoured")],
}
_COMMENT = re.compile(rb"//.*|/\*(?s:.*?)\*/")


class SourceFile:
    def __init__(self, path: str, flags: list[str]) -> None:
        self.name, self._clang = path, find_clang(cxx=False)
        starts = [at for at, _ in options_in(flags)]
        groups = (flags[start:end] for start, end in zip(starts, [*starts[1:], len(flags)]))
        self.flags = [each for group in groups if not _DROPPED.fullmatch(group[0]) for each in group]
        if not any(each.startswith("-O") for _, each in options_in(self.flags)):
            self.flags.insert(0, "-O2")
        read_input(path)  # for a plainer error than clang's
        self.ir = self._compiled([])
        self._module = Module(self.ir)
        self._info = DebugInfo(self._module.metadata)

    def completed(self, options: Options) -> Options:
        return following(compile_job(self._clang, self._arguments([])), options)

    def remedies(self, cause: str, function: FunctionFindings) -> list[Remedy]:
        if cause == "overlap":
            return [Remedy(f"declare {{}} {'restrict' if self.name.endswith('.c') else '__restrict'}", _NEVER_OVERLAP)]
        if cause in COST_CAUSES:
            features = self._module.function_attributes(function.symbol).get("target-features", "")
            cpus = wider_cpus(self._module.triple, frozenset(re.findall(r"\+([^,]+)", features)))
            return [_flags(f"-march={cpu}", f"the program then needs a CPU of level {cpu}") for cpu in cpus]
        return _REMEDIES.get(cause, [])

    def parameter_names(self, function: FunctionFindings, parameters: tuple[int, ...]) -> list[str]:
        arguments = self._module.parse(function.symbol).arguments
        names = (str(arguments[index].name).strip('"') for index in parameters)
        return [name for name in names if self._insertion(function, name)]

    def changed(self, recipe: Recipe, cases: list[Case], marks: Mapping[FunctionFindings, list[str]]) -> str:
        insertions: dict[str, set[int]] = {}
        for function, names in marks.items():
            for path, offset in filter(None, (self._insertion(function, name) for name in names)):
                insertions.setdefault(path, set()).add(offset)
        flags = [flag for remedy in recipe for flag in remedy.flags]
        with scratch_folder() as folder:
            for number, (path, offsets) in enumerate(insertions.items()):
                text, cuts = read_input(path)[0], [0, *sorted(offsets), None]
                write_output(f"{folder}/{number}", b" __restrict ".join(text[a:b] for a, b in pairwise(cuts)))
                flags += ["-Xclang", "-remap-file", "-Xclang", f"{path};{folder}/{number}"]
            return self._compiled(flags)

    def assembly(self, ir: str, report: Report) -> str:
        return assembly(self._clang, self._arguments([]), ir, report.leaves_shuffles)

    def source(self, file: str) -> bytes:
        return source_at(file)

    def _arguments(self, flags: list[str]) -> list[str]:
        return [*self.flags, *flags, *_OURS, self.name]

    def _compiled(self, flags: list[str]) -> str:
        text = scalar_ir(self._clang, self._arguments(flags))
        return exchange.read(text.partition("\n")[2], self.name)  # the first line holds the path, in any encoding

    def _insertion(self, function: FunctionFindings, name: str) -> tuple[str, int] | None:
        """The file and the offset at which `restrict` goes: before the parameter's name, or inside its `[`."""
        position = self._info.position(debug_node(self._module.header(function.symbol) or ""))
        if position is None:
            return None
        text = source_at(position.file)
        lines = text.splitlines(keepends=True)
        start = sum(map(len, lines[: position.line - 1]))
        line, own_name = b"".join(lines[position.line - 1 : position.line]), function.name.partition("<")[0]
        named = re.search(rb"\b%b\b" % re.escape(own_name.encode()), line)
        start += named.start() if named else max(line.find(b"("), 0)
        header = _COMMENT.sub(lambda found: b" " * len(found[0]), text[start : start + 4000]).partition(b"{")[0]
        found = re.search(rb"(?<![\w.])(%b)\s*(?:[,)=]|(\[))" % re.escape(name.encode()), header)
        return found and (position.file, start + (found.end() if found[2] else found.start()))


def source_at(path: str) -> bytes:
    """Empty unless it is a regular file that can be read: debug information may name anything."""
    with suppress(InputError):
        if os.path.isfile(path):
            return read_input(os.path.abspath(path))[0]
    return b""
