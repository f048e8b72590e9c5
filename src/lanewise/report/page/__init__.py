"""An explanation as one self-contained page. The user's text travels as JSON, and the script sets it only as text."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from lanewise.report import wording
from lanewise.report.findings import Explanation, Finding, FunctionFindings, Line
from lanewise.report.positions import unescaped
from lanewise.report.records import PackRecord, Position

Json = dict[str, object]
_CONTEXT, _LONGEST_GAP = 2, 12  # source lines


def page(explanation: Explanation) -> str:
    read = {name: files(__name__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css")}
    script = "".join(files(__name__).joinpath(name).read_text("utf-8") for name in ("graph.js", "page.js"))
    data = {
        "title": " ".join([explanation.file, *explanation.flags]),
        "summary": explanation.summary,
        "functions": [_function(explanation, each) for each in explanation.functions],
    }
    return Template(read["page.html"]).substitute(
        style=read["page.css"],
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _function(explanation: Explanation, function: FunctionFindings) -> Json:
    listings = [*function.stages, *[("assembly", function.assembly)] * bool(function.assembly)]
    return {
        "name": function.name,
        "symbol": unescaped(function.symbol),
        "where": str(function.position or ""),
        "notes": list(filter(None, (function.note, wording.folds(function)))),
        "findings": [_finding(explanation, each) for each in function.findings],
        "source": _source(explanation, function),
        "listings": [{"name": name, "lines": list(map(_line, lines))} for name, lines in listings],
    }


def _finding(explanation: Explanation, finding: Finding) -> Json:
    return {
        "missed": bool(finding.remark.cause),
        "headline": wording.headline(finding),
        "details": list(wording.details(finding)),
        "places": _places(finding.positions),
        "culprits": _places(finding.culprits),
        "packs": [_pack(explanation, each) for each in finding.remark.packs],
    }


def _pack(explanation: Explanation, pack: PackRecord) -> Json:
    return {
        "kind": pack.kind,
        "type": pack.type,
        "lanes": pack.lanes,
        "operands": pack.operands,
        "before": round(pack.scalar_cost, 2),
        "after": round(pack.vector_cost, 2),
        "outside": pack.outside_uses,
        "cut": pack.cut,
        "places": _places([explanation.positions[node] for node in pack.locations if node in explanation.positions]),
    }


def _places(positions: list[Position]) -> list[tuple[int, int]]:
    return list(dict.fromkeys((each.line, each.column) for each in positions))


def _line(line: Line) -> list[object]:
    return [line.text, *line.position[1:]] if line.position else [line.text]


def _source(explanation: Explanation, function: FunctionFindings) -> list[list[object]]:
    """The lines that the function's code comes from, with those around and between them."""
    if function.position is None:
        return []
    text = explanation.sources.get(function.position.file, [])
    used = {line.position.line for line in function.stages[0][1] if line.position} | {function.position.line}
    rows: list[list[object]] = []
    done = 0
    for number in sorted(used):
        is_apart = not done or number - done > _LONGEST_GAP
        rows += [["\N{VERTICAL ELLIPSIS}"]] * (is_apart and bool(done))
        start = max(number - _CONTEXT, 1) if is_apart else done + 1
        done = max(done, min(number + _CONTEXT, len(text)))
        rows += [[text[each - 1].expandtabs(4), each, 0] for each in range(start, done + 1)]
    return rows
