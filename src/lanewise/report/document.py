"""An explanation as JSON. docs/explain.md lists the keys, which are public."""

from lanewise.report.findings import Explanation, Finding, FunctionFindings
from lanewise.report.positions import unescaped
from lanewise.report.records import Position

Json = dict[str, object]


def document(explanation: Explanation) -> Json:
    functions = [_function(each) for each in explanation.functions]
    return {"version": 1, "file": explanation.file, "flags": explanation.flags, "functions": functions}


def _function(function: FunctionFindings) -> Json:
    return {
        "name": function.name,
        "symbol": unescaped(function.symbol),
        "position": _position(function.position),
        "vector_input": [_position(each) for each in sorted(function.vector_lines)],
        "findings": [_finding(each) for each in function.findings],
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
        "cost_after": round(remark.cost_after, 3) if remark.packs else None,
        "proof": remark.proof or None,
        "guards": remark.guards,
        "advice": advice and {"changes": advice.changes, "caveats": advice.caveats, "width": advice.width},
        "tried": finding.tried,
    }


def _position(position: Position | None) -> Json | None:
    return position and position._asdict()
