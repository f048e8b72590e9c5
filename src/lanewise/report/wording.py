"""The sentences that the terminal and the page both show."""

from collections import Counter
from collections.abc import Iterator

from lanewise.report.findings import Advice, Finding, FunctionFindings, SourceLoop, counted, ranges
from lanewise.report.names import readable
from lanewise.report.records import CpuVersion, Remark

_PROOFS = {
    "proved": "proved equal to the scalar code",
    "proved-fast-math": "proved equal, up to what the fast-math flags allow",
    "undecided": "undecided: the checker found no difference, and no proof",
    "refuted": "refuted, so the rewrite was dropped",
    "tested": "tested only: it rests on what Numba's runtime does",
    "unchecked": "not checked",
}


RANKINGS = {
    "estimate": "ranked by the estimate, which takes each function to be called equally often; --profile ranks by time",
    "perf": "ranked by time, as perf's samples show it",
    "clang": "ranked by time: the counts of clang's profile, times each run's estimated cost",
}


def headline(finding: Finding) -> str:
    return finding.remark.refusal if finding.remark.cause else finding.remark.message


def loop_line(loop: SourceLoop) -> str:
    """The whole verdict on one that has no finding of its own."""
    remark = loop.verdict.remark
    said = remark.refusal if remark.cause else f"loop: {remark.message}"
    said += f" (written at {loop.position})" * (loop.position.file != loop.shown.file)
    return said + f" ({loop.scalar_copies} of its {loop.copies} copies stay scalar)" * (
        0 < loop.scalar_copies < loop.copies
    )


def details(finding: Finding) -> Iterator[tuple[str, str]]:
    """Labelled lines, in the order in which they are shown."""
    remark = finding.remark
    if len(lines := sorted({each.line for each in finding.lines if each.file == finding.positions[0].file})) > 1:
        yield "lines", ranges(lines)
    if finding.verdict and finding.written and finding.written[:1] != finding.positions[:1]:
        yield "written", str(finding.written[0])
    if finding.copies > 1:
        yield "copies", f"{finding.copies}, from inlining or unrolling"
    if not remark.cause and remark.packs:
        yield "packs", _packs(remark)
    if remark.cost_after and remark.cause not in ("call", "errno", "dependence"):
        vectors = "as vectors" if remark.cause != "overlap" else "as vectors if nothing overlapped"
        vectors = "side by side" if remark.kind == "jammed-rows" else vectors
        each_time = ", each iteration" * (remark.frequency > 1)
        yield "cost", f"{remark.cost_before:.4g} as scalars, {remark.cost_after:.4g} {vectors}{each_time}"
    if finding.verdict and finding.verdict.by == "llvm":
        yield "proof", "none: this is LLVM's code"
    if remark.proof:
        yield "proof", _PROOFS.get(remark.proof, remark.proof)
    for guard in remark.guards:
        yield "guard", f"{guard}; tested at run time, with the scalar code as the fallback"
    if finding.verdict and finding.verdict.tail:
        yield "tail", finding.verdict.tail
    if finding.advice:
        yield "advice", _advice(finding.advice, bool(remark.cause))
        yield from [("diff", finding.advice.diff)] * bool(finding.advice.diff)
        yield from (("mind", each) for each in finding.advice.caveats)
    elif finding.tried and remark.cause:
        yield "no help", "; ".join(map(_together, finding.tried))
        yield from [("then", finding.further)] * bool(finding.further)


def version_in_words(version: CpuVersion) -> str:
    return f"a version for {version.level}: {version.size:,} bytes, about {version.speedup:.1f} times as fast"


def versions_in_words(versions: list[CpuVersion], unversioned: dict[str, str], whole: int) -> Iterator[str]:
    """For one source, whose code has `whole` bytes. A reason without a function is that of all."""
    for each in versions:
        yield readable(f"`{each.function}` has {version_in_words(each)}")
    for function, why in unversioned.items():
        yield readable(f"`{function}` may have no version: {why}") if function else f"no versions: {why}"
    added = sum(each.size for each in versions)
    yield f"{counted(len(versions), 'version')}" + f", {added:,} of {whole:,} bytes of code" * bool(whole)


def notes(function: FunctionFindings) -> list[str]:
    """What there is to say besides its findings and its loops."""
    counts = (f"{count} by {name} ({proof})" for (name, proof), count in sorted(function.folds.items()))
    folds = f"smaller rewrites: {', '.join(counts)}" * bool(function.folds)
    versions = (f"it has {version_in_words(each)}" for each in function.versions)
    unversioned = f"it may have no version for other CPUs: {function.unversioned}" * bool(function.unversioned)
    return list(filter(None, (function.note, folds, *versions, unversioned)))


def _packs(remark: Remark) -> str:
    live = [each for each in remark.packs if not each.cut and each.kind != "constant"]
    kinds: dict[str, Counter[str]] = {}
    for pack in sorted(live, key=lambda each: -each.scalar_cost):
        kinds.setdefault(pack.type, Counter())[pack.kind] += 1
    parts = [f"{type}: {', '.join(f'{count} {kind}' for kind, count in each.items())}" for type, each in kinds.items()]
    if extracts := sum(len(each.outside_uses) for each in live):
        parts.append(f"{extracts} extracted")
    if cut := sum(each.cut for each in remark.packs):
        parts.append(f"{cut} left scalar by throttling")
    return "; ".join(parts)


def _together(changes: tuple[str, ...]) -> str:
    """
    >>> _together(("compile with -a", "declare `p` restrict", "compile with -b"))
    'declare `p` restrict and compile with -a -b'
    """
    flags = [each.removeprefix("compile with") for each in changes if each.startswith("compile with ")]
    others = [each for each in changes if not each.startswith("compile with ")]
    return " and ".join(others + [f"compile with{''.join(flags)}"] * bool(flags))


def _advice(advice: Advice, was_missed: bool) -> str:
    result = f"vectorized, {advice.width} lanes wide" if was_missed else "the test and the fallback go"
    if advice.gain and was_missed:
        result += f", about {advice.gain:.1f} times as fast"
    return f"{_together(advice.changes)} (tried: {result}{'; it changes results' * advice.changes_results})"
