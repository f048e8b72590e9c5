"""An explanation as JSON. docs/explain.md lists the keys, which are public."""

from lanewise.report.findings import Advice, Explanation, Finding, FunctionFindings, SourceLoop
from lanewise.report.names import unescaped
from lanewise.report.records import Position

Json = dict[str, object]


def document(explanation: Explanation) -> Json:
    functions = [_function(each) for each in explanation.functions]
    return {
        "version": 1,
        "file": explanation.file,
        "flags": explanation.flags,
        "ranking": explanation.ranking,
        "sources": [{"file": each.name, "error": each.error or None} for each in explanation.units],
        "functions": functions,
    }


def _function(function: FunctionFindings) -> Json:
    return {
        "name": function.name,
        "qualified_name": function.qualified_name,
        "source": function.unit,
        "versions": [{"cpu": it.level, "bytes": it.size, "gain": round(it.speedup, 2)} for it in function.versions],
        "inlined": function.inlined,
        "symbol": unescaped(function.symbol),
        "position": _position(function.position),
        "vector_input": [_position(each) for each in sorted(function.vector_lines)],
        "findings": [_finding(each) for each in function.findings],
        "loops": [_loop(each, function) for each in function.loops],
    }


def _loop(loop: SourceLoop, function: FunctionFindings) -> Json:
    verdict, remark = loop.verdict, loop.verdict.remark
    return {
        "position": _position(loop.position),
        "end": _position(loop.end),
        "vectorized": bool(verdict.by),
        "by": verdict.by or None,
        "cause": remark.cause or None,
        "message": remark.message,
        "width": remark.width,
        "guards": remark.guards,
        "tail": verdict.tail or None,
        "proof": remark.proof or None,
        "copies": loop.copies,
        "scalar_copies": loop.scalar_copies if verdict.record else int(not verdict.by),
        "finding": function.findings.index(loop.finding) if loop.finding else None,
    }


def _finding(finding: Finding) -> Json:
    remark, advice = finding.remark, finding.advice
    return {
        "vectorized": not remark.cause,
        "cause": remark.cause or None,
        "message": remark.message,
        "positions": [_position(each) for each in finding.positions],
        "culprits": [_position(each) for each in finding.culprits],
        "copies": finding.copies,
        "width": remark.width,
        "cost_before": round(remark.cost_before, 3),
        "cost_after": round(remark.cost_after, 3) if remark.packs or (finding.verdict and remark.cost_after) else None,
        "is_loop": bool(finding.verdict),
        "distance": remark.distance or None,
        "share": round(finding.share, 6),
        "proof": remark.proof or None,
        "guards": remark.guards,
        "advice": advice and _advice(advice),
        "tried": finding.tried,
    }


def _advice(advice: Advice) -> Json:
    return {
        "changes": advice.changes,
        "caveats": advice.caveats,
        "width": advice.width,
        "gain": advice.gain and round(advice.gain, 2),
        "changes_results": advice.changes_results,
        "flags": advice.flags,
        "diff": advice.diff or None,
    }


def _position(position: Position | None) -> Json | None:
    return position and position._asdict()
