"""Places in the source, as `!dbg` nodes."""

from collections.abc import Iterable

from lanewise.ir.function import Instruction


def locations(instructions: Iterable[Instruction]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(it.metadata["dbg"] for it in instructions if "dbg" in it.metadata))
