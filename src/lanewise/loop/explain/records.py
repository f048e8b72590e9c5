"""Each loop as it came, so that the report can give every one a verdict."""

from lanewise.analysis.loops import Loop
from lanewise.ir.locations import locations
from lanewise.ir.types import FloatType
from lanewise.report.records import LoopRecord
from lanewise.session import Session


def loop_locations(loop: Loop) -> tuple[str, ...]:
    """The first is that of the loop's own statement."""
    end, module = loop.latches[0].terminator, loop.header.function.module
    listed = module.metadata_operands(end.metadata.get("llvm.loop", ""))[1:2]
    statement = (node for node in listed if "DILocation(" in module.metadata(node))
    return tuple(dict.fromkeys([*statement, *locations([end, *loop.instructions()])]))


def record_loops(session: Session) -> None:
    frequencies, records = session.frequencies, dict[Loop | None, LoopRecord]()
    for loop in frequencies.forest:
        own = [it for block in loop.blocks if frequencies.forest.innermost[block] is loop for it in block]
        records[loop] = LoopRecord(
            session.function.name,
            loop_locations(loop),
            locations(own),
            records.get(loop.parent),
            loop.height,
            sum(session.target.cost(it).weight * frequencies.share(it.parent) for it in own),
            frequencies.of(loop.header),
            max(each.type.count for it in own for each in (it, *it.operands)),
            any(isinstance(phi.type, FloatType) for phi in loop.header.phis),
        )
    session.report.loops += records.values()
