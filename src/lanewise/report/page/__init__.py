"""An explanation as one self-contained page. The user's text travels as JSON, and the script sets it only as text.

The overview's data is read at once. Each function's detail is compressed, and unpacked when it is shown.
"""

import gzip
import json
from base64 import b64encode
from collections import Counter
from hashlib import sha256
from importlib.resources import files
from string import Template

from lanewise.report import wording
from lanewise.report.findings import Explanation, Finding, FunctionFindings, Line, SourceLoop
from lanewise.report.names import unescaped
from lanewise.report.records import PackRecord, Position

Json = dict[str, object]
_CONTEXT, _LONGEST_GAP = 2, 12  # source lines
_SCRIPTS = ("elements.js", "graph.js", "panes.js", "findings.js", "overview.js", "page.js")


def page(explanation: Explanation) -> str:
    read = {name: files(__name__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css", *_SCRIPTS)}
    script, numbers = "".join(map(read.__getitem__, _SCRIPTS)), {it: at for at, it in enumerate(explanation.functions)}
    symbols = Counter(each.symbol for each in explanation.functions)
    data = {
        "title": " ".join([explanation.file, *explanation.flags]),
        "summary": explanation.summary,
        "ranking": wording.RANKINGS[explanation.ranking],
        "units": [each._asdict() for each in explanation.units],
        "functions": [_entry(explanation, each, symbols[each.symbol] > 1) for each in explanation.functions],
        "rows": [_row(numbers[function], function, finding) for function, finding in explanation.findings],
    }
    return Template(read["page.html"]).substitute(
        style=read["page.css"],
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        data=_compact(data).replace("<", "\\u003c"),
    )


def _compact(data: object) -> str:
    return json.dumps(data, separators=(",", ":"))


def _entry(explanation: Explanation, function: FunctionFindings, has_namesake: bool) -> Json:
    symbol, missed = unescaped(function.symbol), sum(bool(each.remark.cause) for each in function.findings)
    return {
        "id": f"{symbol} in {function.unit}" if has_namesake else symbol,
        "name": function.qualified_name,
        "symbol": symbol,
        "unit": function.unit,
        "where": str(function.position or ""),
        "inlined": function.inlined,
        "gained": len(function.findings) - missed,
        "missed": missed,
        "loops": [sum(bool(each.verdict.by) for each in function.loops), len(function.loops)],
        "detail": b64encode(gzip.compress(_compact(_detail(explanation, function)).encode(), 6, mtime=0)).decode(),
    }


def _row(number: int, function: FunctionFindings, finding: Finding) -> Json:
    return {
        "function": number,
        "finding": function.findings.index(finding),
        "where": str(next(iter(finding.positions), function.position or "")),
        "headline": wording.headline(finding),
        "cause": finding.remark.cause,
        "isLoop": bool(finding.verdict),
        "advice": dict(wording.details(finding)).get("advice", ""),
        "share": round(finding.share, 6),
    }


def _detail(explanation: Explanation, function: FunctionFindings) -> Json:
    listings = [*function.stages, *[("assembly", function.assembly)] * bool(function.assembly)]
    return {
        "notes": wording.notes(function),
        "findings": [*map(_finding, function.findings), *(_loop(it) for it in function.loops if not it.finding)],
        "source": _source(explanation, function),
        "listings": [{"name": name, "lines": list(map(_line, lines))} for name, lines in listings],
    }


def _finding(finding: Finding) -> Json:
    remark = finding.remark
    return {
        "missed": bool(remark.cause),
        "headline": wording.headline(finding),
        "details": list(wording.details(finding)),
        "places": _places(finding.positions),
        "culprits": _places(finding.culprits),
        "packs": list(map(_pack, remark.packs, finding.pack_positions)) if not finding.verdict else [],
        "loop": finding.verdict and {"lanes": remark.width, "checks": remark.guards, "tail": finding.verdict.tail},
    }


def _loop(loop: SourceLoop) -> Json:
    said = {"missed": not loop.verdict.by, "headline": wording.loop_line(loop), "places": _places([loop.shown])}
    return {**said, "details": [], "culprits": [], "packs": [], "loop": {"lanes": 0, "checks": [], "tail": ""}}


def _pack(pack: PackRecord, positions: list[Position]) -> Json:
    return {
        "kind": pack.kind,
        "type": pack.type,
        "lanes": pack.lanes,
        "operands": pack.operands,
        "before": round(pack.scalar_cost, 2),
        "after": round(pack.vector_cost, 2),
        "outside": pack.outside_uses,
        "cut": pack.cut,
        "places": _places(positions),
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
    used |= {each.shown.line for each in function.loops} | {
        it.line for each in function.findings for it in each.positions
    }
    rows: list[list[object]] = []
    done = 0
    for number in sorted(used):
        is_apart = not done or number - done > _LONGEST_GAP
        rows += [["\N{VERTICAL ELLIPSIS}"]] * (is_apart and bool(done))
        start = max(number - _CONTEXT, 1) if is_apart else done + 1
        done = max(done, min(number + _CONTEXT, len(text)))
        rows += [[text[each - 1].expandtabs(4), each, 0] for each in range(start, done + 1)]
    return rows
