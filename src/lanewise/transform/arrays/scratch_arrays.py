"""`scratch-arrays`: a small array that Numba's runtime allocates, and that never leaves the function, moves to the
stack, from where scalar replacement takes it into registers. Reference counts that decide nothing go too.

`small-temporaries`: one that a loop makes, of a size that is not known, does so whenever it turns out to be small.
"""

from __future__ import annotations

from lanewise.analysis.arrays import (
    ACQUIRE,
    DATA_OFFSET,
    RELEASE,
    RUNTIME_ALLOCATORS,
    declared_arrays,
    runtime_allocation,
)
from lanewise.analysis.effects import is_speculatable
from lanewise.analysis.recursion import may_recurse
from lanewise.ir import types
from lanewise.ir.branches import add_phi, branch, split_block
from lanewise.ir.builder import Builder
from lanewise.ir.changes import Trusted
from lanewise.ir.function import Function, Instruction, replace_uses
from lanewise.ir.locations import locations
from lanewise.ir.patches import draft
from lanewise.ir.types import I1, I8, I64, PTR, VOID
from lanewise.ir.values import ConstInt, Local, Null, const_int, zero
from lanewise.report.records import Remark
from lanewise.session import Session

_MAX_BYTES, _MAX_FRAME = 2048, 8192
_BULK = ("llvm.memset.", "llvm.memcpy.", "llvm.memmove.")


def run(session: Session) -> None:
    function, room = session.function, _MAX_FRAME
    allocations = [each for each in function.instructions() if each.callee in RUNTIME_ALLOCATORS]
    for call in allocations if allocations and not may_recurse(function) else ():
        size, data = call.operands[0], _data_pointers(call)
        if data is None or not isinstance(size, ConstInt) or not 0 < size.value <= min(room, _MAX_BYTES):
            continue
        room -= size.value
        with draft(function) as patch:
            _move_to_stack(session, call, size.value, data)
        moved = Trusted("scratch-arrays", patch)
        session.commit(
            moved, Remark(f"an array of {size.value} bytes is kept off the heap", locations=locations([call]))
        )
    for array in declared_arrays(function.attributes):
        owner = function.arguments[array.data - 4]  # the caller holds a reference all through the call
        if owner.users and all(_only_counts(user) for user in owner.users):
            with draft(function) as patch:
                _forget(owner)
            session.commit(Trusted("reference-counts", patch))


def run_for_any_size(session: Session) -> None:
    """It comes after the vectorizers, which want one origin for each pointer."""
    function, runs = session.function, session.frequencies.of
    often = [each for each in function.instructions() if each.callee in RUNTIME_ALLOCATORS and runs(each.parent) > 1]
    found = {call: data for call in often if not may_recurse(function) and (data := _data_pointers(call))}
    for call in sorted(found, key=lambda it: -runs(it.parent))[: _MAX_FRAME // _MAX_BYTES]:
        with draft(function) as patch:
            _move_if_small(session, call, found[call])
        remark = Remark(f"an array of up to {_MAX_BYTES} bytes is kept off the heap", locations=locations([call]))
        session.commit(Trusted("small-temporaries", patch), remark)


def _data_pointers(call: Instruction) -> list[Instruction] | None:
    """The loads of an allocation's data pointer, if neither that nor the allocation's record escapes."""
    loads: list[Instruction] = []
    for user in call.users:
        if user.op == "getelementptr" and all(runtime_allocation(each) for each in user.users):
            loads += user.users
        elif not _is_null_test(user) and not _only_counts(user):
            return None
    derived, pending = dict.fromkeys(loads), list(loads)
    while pending:
        pointer = pending.pop()
        for user in pointer.users:
            if user.op in ("getelementptr", "phi", "select", "freeze"):
                if user not in derived:
                    derived[user] = None
                    pending.append(user)
            elif not _only_accesses(user, pointer):
                return None
    # A phi that also took another pointer could carry the array past the next run of the allocation.
    carried = any(each not in derived for phi in derived if phi.op == "phi" for each in phi.operands)
    return None if carried else loads


def _only_accesses(user: Instruction, pointer: Instruction) -> bool:
    if user.op in ("store", "masked.store", "masked.load"):
        return user.op == "masked.load" or user.operands[0] is not pointer
    if user.op == "ptrtoint":  # the vectorizers' run-time checks
        return _ends_in_tests(user)
    if user.call and user.call.arguments and not user.callee.startswith(_BULK):
        given = (said for each, said in zip(user.arguments, user.call.arguments) if each is pointer)
        return all("captures(none)" in said for said in given)
    return user.op in ("load", "icmp") or user.callee.startswith(_BULK)


def _ends_in_tests(address: Instruction) -> bool:
    seen, pending = {address}, [address]
    while pending:
        for user in pending.pop().users:
            if user.op != "icmp" and user not in seen:
                if not is_speculatable(user) or not user.type.bits:
                    return False
                seen.add(user)
                pending.append(user)
    return True


def _is_null_test(user: Instruction) -> bool:
    return user.op == "icmp" and user.predicate in ("eq", "ne") and isinstance(user.operands[1], Null)


def _only_counts(user: Instruction) -> bool:
    """Whether `user` counts references, or hands its operand on to nothing but such calls."""
    seen, pending = {user}, [user]
    while pending:
        each = pending.pop()
        if each.op in ("phi", "select"):
            pending += [later for later in each.users if later not in seen]
            seen.update(each.users)
        elif each.callee not in (ACQUIRE, RELEASE):
            return False
    return True


def _forget(record: Local) -> None:
    """Counting the references to null does nothing."""
    users = list(record.users)
    _may_be_null(record)
    replace_uses(record, zero(PTR))
    for each in users:
        if each.op == "call":
            each.erase()


def _may_be_null(record: Local) -> None:
    """The calls that count its references may promise that it is not."""
    users, seen = list(record.users), set(record.users)
    while users:
        if (user := users.pop()).call:
            user.update(call=user.call._replace(arguments=((),)))
        else:
            users += [each for each in user.users if each not in seen]
            seen.update(user.users)


def _move_to_stack(session: Session, call: Instruction, size: int, data: list[Instruction]) -> None:
    slot = _new_slot(session.function, size)
    for load in data:
        replace_uses(load, slot)
    tests = [user for user in call.users if _is_null_test(user)]
    for test in tests:
        replace_uses(test, const_int(I1, test.predicate == "ne"))
    session.erase_unused([*data, *tests])
    _forget(call)
    call.erase()


def _move_if_small(session: Session, call: Instruction, data: list[Instruction]) -> None:
    """A small array's record is a stand-in that holds the data pointer. Its references are counted as null's are."""
    function, head, users, build = session.function, call.parent, list(call.users), Builder(call)
    slot, stand_in = _new_slot(function, _MAX_BYTES), _new_slot(function, DATA_OFFSET + 8)
    assert call.next
    rest, heap = split_block(call.next), split_block(call)
    field = build.add(Instruction("getelementptr", PTR, (stand_in, const_int(I64, DATA_OFFSET)), element_type=I8))
    build.add(Instruction("store", VOID, (slot, field), align=8))
    is_small = build.compare("ule", call.operands[0], const_int(I64, _MAX_BYTES))
    head.terminator.erase()
    for each in (*build.made, branch(is_small, rest, heap)):
        head.insert(each)
    read, counted = (add_phi(rest, [(small, head), (call, heap)]) for small in (stand_in, zero(PTR)))
    for user in users:
        record = counted if _only_counts(user) else read
        user.rewire([record if each is call else each for each in user.operands], user.targets)
    _may_be_null(counted)
    for load in data:
        load.update(metadata={key: node for key, node in load.metadata.items() if key == "dbg"})


def _new_slot(function: Function, size: int) -> Instruction:
    slot = Instruction("alloca", PTR, (), align=64, element_type=types.array(I8, size))
    function.entry.insert(slot, function.entry.first)
    # An unwritten element holds some value on the heap, but `undef` on the stack, on which no branch may depend.
    clear = Builder().call("llvm.memset.p0.i64", VOID, slot, zero(I8), const_int(I64, size), zero(I1))
    function.entry.insert(clear, next(each for each in function.entry if each.op != "alloca"))
    for each in function.instructions():  # `tail` promises that a callee leaves the caller's stack alone
        if each.call and each.call.tail == "tail":
            each.update(call=each.call._replace(tail=""))
    return slot
