"""A C or C++ file as the subject of an explanation. Remedies are made to a copy, or on clang's command line."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from lanewise.drivers.clang.arguments import options_in
from lanewise.drivers.clang.build import assembly, compile_job, following, scalar_ir
from lanewise.drivers.clang.installation import find_clang
from lanewise.drivers.cpus.sizes import with_sizes
from lanewise.drivers.cpus.versions import optimize_with_versions
from lanewise.drivers.explain import edits
from lanewise.drivers.explain.advice import COST_CAUSES, Case, Recipe, Remedy, wider_cpus
from lanewise.drivers.explain.loops import Statements, statements_in
from lanewise.drivers.files import read_input, scratch_folder, write_output
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.report.findings import Finding, FunctionFindings
from lanewise.report.names import unescaped
from lanewise.report.records import Report

_OURS = ("-gline-tables-only", "-gcolumn-info", "-gno-split-dwarf", "-fno-discard-value-names", "-w")
# Flags that would write files, or hide where the sources are.
_DROPPED = re.compile(
    r"-(?:o.*|c|S|emit-llvm|M[DPFTQJ].*|MMD|-?save-temps.*|ftime-trace.*|f.*optimization-record.*"
    r"|f(?:debug|file)-(?:prefix-map|compilation-dir)=.*|flto.*|ffat-lto-objects|Werror.*)"
)
_VETO = re.compile(r"-mno-(s?sse.*|avx.*|implicit-float)|-mgeneral-regs-only|-fno-(tree-)?vectorize")
_NEVER_OVERLAP = "the program is undefined if what is written through these is also reached through another pointer"
_NO_DEPENDENCE = "the program is undefined if one iteration reads or writes what another writes"


def _flags(flags: str, caveat: str, changes_results: bool = True) -> Remedy:
    return Remedy(f"compile with {flags}", caveat, tuple(flags.split()), changes_results=changes_results)


_REMEDIES = {
    "errno": [_flags("-fno-math-errno", "math functions no longer set errno", changes_results=False)],
    "reassociation": [
        _flags("-fassociative-math -fno-signed-zeros", "sums and products round differently, and -0.0 may become 0.0"),
        _flags("-ffast-math", "results round differently, and NaNs, infinities and -0.0 are no longer honoured"),
    ],
    "nan-order": [_flags("-ffinite-math-only -fno-signed-zeros", "NaNs, infinities and -0.0 are no longer honoured")],
}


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
        self._text, is_c = cache(source_at), path.endswith(".c") and "-xc++" not in self.flags
        is_old = any(re.fullmatch(r"-ansi|-std=(c|gnu)(89|90)", each) for each in self.flags)
        self._restrict = "restrict" if is_c and not is_old else "__restrict"

    def completed(self, options: Options, recipe: Recipe = ()) -> Options:
        return following(compile_job(self._clang, self._arguments([], recipe)), options)

    def remedies(self, cause: str, function: FunctionFindings, finding: Finding) -> list[Remedy]:
        if cause == "overlap":
            return [Remedy(f"declare {{}} {self._restrict}", _NEVER_OVERLAP), *self._pragmas(finding)]
        if cause in COST_CAUSES and "-march=native" not in [it for it in self.flags if it.startswith("-march=")][-1:]:
            listed = self._module.function_attributes(function.symbol).get("target-features", "")
            features = frozenset(re.findall(r"\+([^,]+)", listed))
            fuses = "fma" not in features and "@llvm.fmuladd." in self.ir
            also = ", on which multiplications and additions are fused, and round differently" * fuses
            cpus = wider_cpus(self._module.triple, features)
            return [
                _flags(f"-march={cpu}", f"the program then needs a CPU of level {cpu}{also}", fuses) for cpu in cpus
            ]
        if cause == "unsupported" and finding.verdict:
            return self._without_vetoes()
        return _REMEDIES.get(cause, [])

    def parameter_names(self, function: FunctionFindings, parameters: tuple[int, ...]) -> list[str]:
        arguments = self._module.parse(function.symbol).arguments if parameters else []
        names = (unescaped(str(arguments[index].name)) for index in parameters)
        return [name for name in names if self._restricted(function, name)]

    def changed(self, recipe: Recipe, cases: list[Case], marks: Mapping[FunctionFindings, list[str]]) -> str:
        insertions = [each for case in cases for each in self._insertions(case, marks[case.function])]
        flags = []
        with scratch_folder() as folder:
            for number, path in enumerate(dict.fromkeys(each.file for each in insertions)):
                text = edits.edited(self._text(path), (it for it in insertions if it.file == path), for_trial=True)
                write_output(f"{folder}/{number}", text)
                flags += ["-Xclang", "-remap-file", "-Xclang", f"{os.path.abspath(path)};{folder}/{number}"]
            return self._compiled(flags, recipe)

    def diff(self, case: Case, marks: list[str]) -> str:
        insertions = self._insertions(case, marks)
        return edits.diff({each.file: self._text(each.file) for each in insertions}, insertions)

    def statements(self) -> Statements:
        return statements_in(scalar_ir(self._clang, self._arguments([]), with_passes=False))

    def counted_ir(self, profile: str) -> str:
        """With the counts of one of clang's profiles."""
        return self._compiled([f"-fprofile-use={profile}"])

    def add_versions(self, functions: list[FunctionFindings], options: Options) -> None:
        job = compile_job(self._clang, self._arguments([]))
        _, output, report = optimize_with_versions(self.ir, job, following(job, options))
        versions, _ = with_sizes(report, output, job)
        for function in functions:
            function.versions = [each for each in versions if each.function == function.symbol]
            function.unversioned = report.unversioned.get(function.symbol) or report.unversioned.get("", "")

    def finished(self, ir: str, report: Report, recipe: Recipe = ()) -> str:
        return assembly(self._clang, self._arguments(["-emit-llvm"], recipe), ir, report.leaves_shuffles)

    def assembly(self, ir: str, report: Report) -> str:
        return assembly(self._clang, self._arguments([]), ir, report.leaves_shuffles)

    def source(self, file: str) -> bytes:
        return self._text(file)

    def _arguments(self, flags: list[str], recipe: Recipe = ()) -> list[str]:
        kept = [flag for flag in self.flags if not any(flag in each.drops for each in recipe)]
        return [*kept, *(flag for each in recipe for flag in each.flags), *flags, *_OURS, self.name]

    def _compiled(self, flags: list[str], recipe: Recipe = ()) -> str:
        text = scalar_ir(self._clang, self._arguments(flags, recipe))
        return exchange.read(text.partition("\n")[2], self.name)  # the first line holds the path, in any encoding

    def _without_vetoes(self) -> list[Remedy]:
        if vetoes := tuple(dict.fromkeys(filter(_VETO.fullmatch, self.flags))):
            caveat = "the program may then use all that its -march allows, fused multiply-add included"
            fuses = "@llvm.fmuladd." in self.ir
            return [Remedy(f"compile without {' '.join(vetoes)}", caveat, changes_results=fuses, drops=vetoes)]
        is_small = [each for each in self.flags if each.startswith("-O")][-1] == "-Os"
        return [_flags("-O2", "the program grows", changes_results=False)] * is_small

    def _pragmas(self, finding: Finding) -> list[Remedy]:
        record = finding.verdict and finding.verdict.record
        if not record or record.height > 1 or not edits.pragma(self._text(finding.written[0].file), finding.written[0]):
            return []
        caveat = _NO_DEPENDENCE + "; the pragma also lets float sums be regrouped" * record.carries_floats
        words = f"put `{edits.PRAGMA}` before the loop"
        return [Remedy(words, caveat, changes_results=record.carries_floats, marks_loop=True)]

    def _insertions(self, case: Case, marks: list[str]) -> list[edits.Insertion]:
        found = [self._restricted(case.function, name) for name in marks]
        if any(each.marks_loop for each in case.recipe):
            found.append(edits.pragma(self._text(case.finding.written[0].file), case.finding.written[0]))
        return list(filter(None, found))

    def _restricted(self, function: FunctionFindings, name: str) -> edits.Insertion | None:
        at, own_name = function.position, function.name.partition("<")[0]
        return at and edits.restrict(self._text(at.file), at, own_name, name, self._restrict)


def source_at(path: str) -> bytes:
    """Empty unless it is a regular file that can be read: debug information may name anything."""
    with suppress(InputError):
        if os.path.isfile(path):
            return read_input(os.path.abspath(path))[0]
    return b""
