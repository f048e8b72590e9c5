"""Makes a failing program smaller, one edit at a time. The checked run turns down edits that leave it undefined."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lanewise.fuzz.source.model import CONDITION, LOOPS, STATEMENT, Node, Program, block, constant


def shrink(program: Program, fails: Callable[[Program], bool], budget: int) -> Program:
    """`budget` bounds the calls of `fails`."""
    for edits in (_of_statements, _of_values, _of_declarations, _of_statements):
        position = 0
        while budget and position < len(candidates := list(edits(program))):
            budget -= 1
            if fails(candidates[position]):
                program = candidates[position]
            else:
                position += 1
    return program


def _of_statements(program: Program) -> Iterator[Program]:
    return (program._replace(body=each) for each in _anywhere(program.body, _fewer) if not _jumps_out(each))


def _of_values(program: Program) -> Iterator[Program]:
    return (program._replace(body=each) for each in _anywhere(program.body, _simpler))


def _of_declarations(program: Program) -> Iterator[Program]:
    for array in program.parameters:
        if array != (plain := array._replace(layout="dense", view="")):
            yield program._replace(arrays=tuple(plain if each == array else each for each in program.arrays))
    if program.options:
        yield program._replace(options="")


def _anywhere(node: Node, edit: Callable[[Node], Iterator[Node]]) -> Iterator[Node]:
    """`node` with one edit somewhere in it. Those nearest the root, which remove the most, come first."""
    yield from edit(node)
    for at, child in enumerate(node.args):
        for edited in _anywhere(child, edit):
            yield node._replace(args=(*node.args[:at], edited, *node.args[at + 1 :]))


def _fewer(node: Node) -> Iterator[Node]:
    for at, statement in enumerate(node.args if node.op == "block" else ()):
        for stays in (block(), *(each for each in statement.args if each.op == "block" and each.args)):
            yield block(*node.args[:at], stays, *node.args[at + 1 :])


def _simpler(node: Node) -> Iterator[Node]:
    if node.type not in (STATEMENT, CONDITION) and node.args:
        yield constant(node.type, 1)
    if node.type != STATEMENT:
        yield from dict.fromkeys(_nearest(node))


def _nearest(node: Node) -> Iterator[Node]:
    """The values of its own type that it is made of."""
    pending = list(node.args)
    for each in pending:
        if each.type != node.type:
            pending += each.args
        elif each.op != "constant":
            yield each


def _jumps_out(node: Node) -> bool:
    return node.op in ("break", "continue") or (node.op not in LOOPS and any(map(_jumps_out, node.args)))
