"""Gives each finding its share of the time: by perf's samples, by clang's counts, or else by the estimate."""

import os
import re
import subprocess
from collections import Counter
from typing import NamedTuple

from lanewise.drivers.explain.analysis import debug_node
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.report.findings import Explanation, Finding, FunctionFindings
from lanewise.report.names import unescaped
from lanewise.report.positions import DebugInfo

_KINDS = {b"PERFILE2": "perf", b"\xfflprofi\x81": "clang"}
_RAW = b"\x81rforpl\xff"
_SAMPLE = re.compile(r"^\s*(\d+)\s+\[.\] (\S+)\s+(?:(.+):(\d+)\s*$)?", re.M)
Samples = dict[str, Counter[tuple[str, int]]]  # by function, and by the file's name and the line; 0 if that is unknown


class Profile(NamedTuple):
    path: str
    kind: str


def read_profile(path: str) -> Profile:
    try:
        with open(path, "rb") as file:
            start = file.read(len(_RAW))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if start == _RAW:
        raise InputError(f"{path} holds raw counts; merge them first: llvm-profdata merge -o counts.profdata {path}")
    if start not in _KINDS:
        raise InputError(f"{path} is neither the data of `perf record` nor a .profdata file of clang's instrumentation")
    return Profile(os.path.abspath(path), _KINDS[start])


def samples_of(profile: Profile) -> Samples:
    command = ["perf", "report", "-i", profile.path, "--stdio", "-q", "--no-children", "-g", "none", "--no-demangle"]
    try:
        done = subprocess.run([*command, "-F", "period,sym,srcline"], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise InputError(f"cannot run perf to read {profile.path}: {error.strerror}") from None
    found = Samples()
    for period, symbol, file, line in _SAMPLE.findall(os.fsdecode(done.stdout)):
        function = re.split(r"(?<=.)[.@]", symbol)[0]  # without the suffixes of local copies
        found.setdefault(function, Counter())[os.path.basename(file), int(line or 0)] += int(period)
    if not found:
        raise InputError(f"perf finds no samples in {profile.path}: {os.fsdecode(done.stderr).strip()}")
    return found


def rank_by_samples(explanation: Explanation, samples: Samples) -> None:
    """The samples of a line go to the findings that hold it. Those without a line are shared by the estimate."""
    total = sum(each.total() for each in samples.values())
    for function in explanation.functions:
        for place, period in samples.get(unescaped(function.symbol), {}).items():
            holding = [it for it in function.findings if place in _lines(it) or not place[1]]
            loops = [each for each in holding if each.verdict] if place[1] else []
            for group in loops, [each for each in holding if each not in loops]:
                weight = sum(each.weight for each in group)
                for finding in group if weight else ():
                    finding.share += period / total * finding.weight / weight
    explanation.ranking = "perf"
    if not any(unescaped(each.symbol) in samples for each in explanation.functions):
        explanation.warnings.append("the profile has no sample in any of these functions; is the program stripped?")


def _lines(finding: Finding) -> set[tuple[str, int]]:
    return {(os.path.basename(each.file), each.line) for each in finding.written}


def add_counts(functions: list[FunctionFindings], counted_ir: str) -> None:
    """From the same source, compiled with the profile. A finding's `share` becomes its cost times its count."""
    module, calls, runs = Module(counted_ir), Counter[str](), Counter[tuple[str, int]]()
    info = DebugInfo(module.metadata)

    def count(line: str) -> int:
        node = re.search(r"!prof (!\d+)", line)
        numbers = re.findall(r"i(?:32|64) (-?\d+)", module.metadata(node[1])) if node else []
        return sum(int(each) % (1 << 32) if int(each) < 0 else int(each) for each in numbers)

    for symbol in module.function_names:
        header, *lines = module.function_text(symbol).split("\n")
        calls[symbol], own = count(header), Counter[tuple[str, int]]()
        for line in (each for each in lines if each.startswith("  br ") and debug_node(each)):
            place = info.places(debug_node(line))[0][:2]
            own[place] = max(own[place], count(line))
        runs += own
    copies = Counter(it.written[0] for each in functions for it in each.findings if it.verdict and it.written)
    for function in functions:
        for finding in function.findings:
            finding.share = calls[function.symbol] * finding.weight
            if finding.verdict and finding.written and (found := runs[finding.written[0][:2]]):
                finding.share = found / copies[finding.written[0]] * finding.weight / finding.remark.frequency


def rank_by_counts(explanation: Explanation) -> None:
    _scale(explanation)
    explanation.ranking = "clang"
    if not any(each.share for _, each in explanation.findings):
        explanation.warnings.append("the profile has no count for any of these functions")


def rank_by_estimate(explanation: Explanation) -> None:
    for _, finding in explanation.findings:
        finding.share = finding.weight
    _scale(explanation)


def _scale(explanation: Explanation) -> None:
    total = sum(each.share for _, each in explanation.findings) or 1.0
    for _, finding in explanation.findings:
        finding.share /= total
