"""The sentences that the terminal and the page both show."""

from collections import Counter
from collections.abc import Iterator

from lanewise.report.findings import Advice, Finding, FunctionFindings, ranges
from lanewise.report.records import Remark

_PROOFS = {
    "proved": "proved equal to the scalar code",
    "proved-fast-math": "proved equal, up to what the fast-math flags allow",
    "undecided": "undecided: the checker found no difference, and no proof",
    "refuted": "refuted, so the rewrite was dropped",
    "tested": "tested only: it rests on what Numba's runtime does",
    "unchecked": "not checked",
}


def headline(finding: Finding) -> str:
    remark = finding.remark
    if remark.cause == "unproved":
        return f"not vectorized: the plan is not proved ({remark.message})"
    return f"not vectorized: {remark.message}" if remark.cause else remark.message


def details(finding: Finding) -> Iterator[tuple[str, str]]:
    """Labelled lines, in the order in which they are shown."""
    remark = finding.remark
    if len(lines := sorted({each.line for each in finding.lines if each.file == finding.positions[0].file})) > 1:
        yield "lines", ranges(lines)
    if finding.copies > 1:
        yield "copies", f"{finding.copies}, from inlining or unrolling"
    if not remark.cause and remark.packs:
        yield "packs", _packs(remark)
    if remark.cost_after and remark.cause not in ("call", "errno", "dependence"):
        vectors = "as vectors" if remark.cause != "overlap" else "as vectors if nothing overlapped"
        vectors = "side by side" if remark.kind == "jammed-rows" else vectors
        each_time = ", each iteration" * (remark.frequency > 1)
        yield "cost", f"{remark.cost_before:.4g} as scalars, {remark.cost_after:.4g} {vectors}{each_time}"
    if remark.proof:
        yield "proof", _PROOFS.get(remark.proof, remark.proof)
    for guard in remark.guards:
        yield "guard", f"{guard}; tested at run time, with the scalar code as the fallback"
    if finding.advice:
        yield "advice", _advice(finding.advice, bool(remark.cause))
        yield from (("mind", each) for each in finding.advice.caveats)
    elif finding.tried and remark.cause:
        yield "no help", "; ".join(map(_together, finding.tried))


def folds(function: FunctionFindings) -> str:
    counts = (f"{count} by {name} ({proof})" for (name, proof), count in sorted(function.folds.items()))
    return f"smaller rewrites: {', '.join(counts)}" if function.folds else ""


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
    flags = [each.removeprefix("compile with") for each in changes if each.startswith("compile with")]
    others = [each for each in changes if not each.startswith("compile with")]
    return " and ".join(others + [f"compile with{''.join(flags)}"] * bool(flags))


def _advice(advice: Advice, was_missed: bool) -> str:
    result = f"vectorized, {advice.width} lanes wide" if was_missed else "the test and the fallback go"
    if not advice.cost_before:
        result += ", by LLVM's loop vectorizer" * was_missed
    elif was_missed:
        result += f", cost {advice.cost_before:.4g} to {advice.cost_after:.4g}"
    return f"{_together(advice.changes)} (tried: {result})"
