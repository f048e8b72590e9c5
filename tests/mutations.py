"""Breaks changes to loops and branches at random. Whatever the checker still proves must run as the old code does.

python tests/mutations.py [MUTANTS [FIRST SEED]]
"""

import random
import shutil
import signal
import sys
from collections import Counter
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from itertools import count
from unittest import mock

import kinds
import support
from random_loops import random_loop

from lanewise.analysis.dominators import DominatorTree
from lanewise.errors import InputError
from lanewise.ir.changes import Reloop, Reshape, Unfold, Version
from lanewise.ir.function import replace_uses
from lanewise.ir.operations import OPERATIONS
from lanewise.ir.patches import Patch, applied, draft
from lanewise.ir.printer import print_function
from lanewise.ir.values import ConstInt, const_int, const_vector, lanes_of, splat
from lanewise.llvm import exchange
from lanewise.session import Session
from lanewise.verify.check import check_change

FLAGS = ("-w", "-fno-discard-value-names", "-fno-strict-aliasing", "-ffp-contract=off", "-march=x86-64-v3")
OTHER_OPERATION = {"add": "sub", "sub": "add", "and": "or", "or": "and", "xor": "or", "mul": "add", "umin": "umax"}
OTHER_OPERATION |= {"fadd": "fsub", "fmul": "fadd", "zext": "sext", "sext": "zext", "lshr": "ashr", "ashr": "lshr"}
OTHER_OPERATION |= {"reduce.or": "reduce.and", "reduce.add": "reduce.xor", "sdiv": "udiv", "udiv": "sdiv"}
OTHER_PREDICATE = {"ult": "ule", "slt": "sle", "eq": "ne", "ne": "eq", "ugt": "sgt", "sgt": "ugt", "olt": "ole"}
CARRYING = [
    "void f(unsigned *o, unsigned *restrict a, long n) { for (long i = 0; i < n; i++, o += 4, a += 4)"
    " for (int k = 0; k < 4; k++) o[k] = o[k - 4] * 3 + a[k]; }",
    "unsigned f(unsigned *a, long n) { unsigned s = 7; for (long i = 0; i < n; i++, a += n)"
    " for (int k = 0; k < 8; k++) s += a[k] * a[k]; return s; }",
    "int f(unsigned char *a, unsigned char *b, long n) { int s = 0; for (long i = 0; i < n; i++, a += n, b += n)"
    " for (int k = 0; k < 16; k++) s += __builtin_abs(a[k] - b[k]); return s; }",
]


def nudge_constant(it, rng):
    at = rng.choice([at for at, each in enumerate(it.operands) if isinstance((lanes_of(each) or [each])[0], ConstInt)])
    lanes = list(lanes_of(it.operands[at]) or [it.operands[at]])
    lane = rng.choice([lane for lane, each in enumerate(lanes) if isinstance(each, ConstInt)])
    lanes[lane] = const_int(lanes[lane].type, lanes[lane].value + rng.choice([1, -1, 4, -4, lanes[lane].value or 2]))
    set_operand(it, at, const_vector(lanes) if it.operands[at].type.count > 1 else lanes[0])


def read_another_value(it, rng):
    at, dominators = rng.randrange(len(it.operands)), DominatorTree(it.parent.function)
    user = it.targets[at].terminator if it.op == "phi" else it
    alike = [each for each in it.parent.function.instructions() if each.type is it.operands[at].type]
    set_operand(it, at, rng.choice([x for x in alike if x is not user and dominators.available(x, user)][-6:]))


def settle_condition(it, rng):
    at = rng.choice([at for at, each in enumerate(it.operands) if each.type.scalar.bits == 1])
    set_operand(it, at, splat(it.operands[at].type, const_int(it.operands[at].type.scalar, rng.random() < 0.7)))


def swap_operands(it, rng):
    *first, a, b = it.operands
    it.rewire(
        [*first, b, a] if a.type is b.type and not (it.op in OPERATIONS and OPERATIONS[it.op].commutative) else [][0]
    )


def skip(it, rng):
    if it.op.endswith("store"):
        return it.erase()
    replace_uses(it, rng.choice([each for each in it.operands if each.type is it.type and it.op != "phi"]))


def pick_another_lane(it, rng):
    indices = list(it.indices)
    indices[rng.choice(range(len(indices)))] = rng.randrange(it.operands[0].type.count)
    it.update(indices=tuple(indices))


def move_access(it, rng):
    dominators = DominatorTree(it.parent.function)
    places = [
        each
        for each in (it.parent.function.instructions() if it.align and it.op != "alloca" else ())
        if (each.align or not each.next) and each is not it and each is not it.next
        if (each.block is it.block and not it.users) or dominators.available(each, it)
        if all(dominators.available(operand, each) and operand is not each for operand in it.operands)
    ]
    before = rng.choice(places)
    it.detach()
    before.parent.insert(it, before)


def set_operand(it, at, value):
    it.rewire([value if place == at else each for place, each in enumerate(it.operands)])


MUTATIONS = [
    *[nudge_constant, read_another_value] * 2,
    *(settle_condition, swap_operands, skip, pick_another_lane, move_access),
    lambda it, rng: it.update(op=OTHER_OPERATION[it.op], flags=frozenset(), call=None),
    lambda it, rng: it.update(predicate=OTHER_PREDICATE[it.predicate]),
    lambda it, rng: it.rewire(it.operands, [it.targets[1], it.targets[0]] if it.op == "br" else [][0]),
]


def mutant(function, change, rng):
    """The change with one more edit to an instruction that it adds; None if the one drawn does not apply."""
    phases = change.phases if isinstance(change, Reloop) else (Patch(), change.patch, Patch())
    *earlier, patch = phases[: 2 + (bool(phases[2].added) and rng.random() < 0.2)]
    with ExitStack() as stack:
        for each in earlier:
            stack.enter_context(applied(function, each))
        with applied(function, patch), draft(function) as fault:
            try:
                rng.choice(MUTATIONS)(rng.choice(patch.added), rng)
            except (LookupError, ValueError):
                return None
        with draft(function) as whole:
            patch.apply()
            fault.apply()
    if isinstance(change, Reloop):
        return replace(change, phases=(*earlier, whole, Patch())[:3])
    return replace(change, patch=whole)


def text_after(function, change):
    """None if it is not valid IR."""
    module = function.module
    with applied(function, change.patch):
        module.replace_text(function.name, print_function(function))
    text = str(module)
    module.restore(function.name)
    try:
        return exchange.canonical_text(text)
    except InputError:
        return None


def program(seed):
    """Its source, whether its arrays may overlap, and the passes to run."""
    if seed % 12 == 11:
        source = CARRYING[seed // 12 % len(CARRYING)]
        return source, "restrict" not in source, "carried-loads,slp-vectorizer"
    if seed % 4 == 1:
        source = random.Random(seed).choice(
            [each for each, _ in (kinds.KINDS | kinds.NESTS).values() if "warn" not in each]
        )
        return kinds.HEAD + source, " *R " not in source, "iteration-lanes"
    if seed % 4 == 2:
        return *random_loop(seed, count=4), "branches-to-selects,version-blocks"
    return *random_loop(seed), "iteration-lanes"


def mutants_of(clang, seed, each):
    """The IR; and for mutants of its proved changes, their kinds, whether they are proved, and their IR."""
    (source, may_overlap, passes), rng, found = program(seed), random.Random(seed), []
    ir, check = support.ir_from_c(clang, source, *FLAGS), Session._passes_check

    def mutating(session, change, remark):
        if not check(session, change, remark):
            return False
        wanted = len(found) + each * (isinstance(change, Reloop | Reshape | Unfold | Version) and len(found) < 2 * each)
        for _ in range(20 * each):
            if len(found) < wanted and change.patch.added and (broken := mutant(session.function, change, rng)):
                if (text := text_after(session.function, broken)) and text != text_after(session.function, change):
                    found.append((type(change).__name__, check_change(session.function, broken).proved, text))
        return True

    is_nest = any(each in source for each, _ in kinds.NESTS.values())  # it would get lanes, if cost did not matter
    whatever_it_costs = nullcontext() if is_nest else mock.patch("lanewise.choose.wins", return_value=True)
    with mock.patch.object(Session, "_passes_check", mutating), whatever_it_costs:
        support.optimize(ir, passes)
    return ir, may_overlap, found


def runs_alike(ir, text, may_overlap):
    isolated = support.isolated
    with mock.patch.object(support, "isolated", lambda run: isolated(lambda: (signal.alarm(5), run())[1])):
        try:
            for overlap in {False, may_overlap}:
                support.assert_same_behaviour(ir, text, overlap=overlap, seeds=10)
        except AssertionError:
            return False
    return True


def campaign(clang, mutants, first=0, each=6, runs_all=False):
    """Counts the mutants by kind, by whether they are proved, and by whether they run alike, where they are run."""
    counts = Counter()
    for seed in count(first):
        ir, may_overlap, found = mutants_of(clang, seed, each)
        for kind, is_proved, text in found:
            is_alike = runs_alike(ir, text, may_overlap) if is_proved or runs_all else None
            counts[kind, is_proved, is_alike] += 1
            if is_proved and not is_alike:
                print(f"a false proof, from seed {seed}:\n{text}")
        if counts.total() >= mutants:
            return counts


if __name__ == "__main__":
    found = campaign(shutil.which("clang-22"), *map(int, sys.argv[1:] or [1000]), runs_all=True)
    for (kind, is_proved, is_alike), times in sorted(found.items()):
        print(
            f"{times:6} {kind}: {'proved' if is_proved else 'stopped'}, and runs {'alike' if is_alike else 'wrongly'}"
        )
    false = sum(times for (_, is_proved, is_alike), times in found.items() if is_proved and not is_alike)
    print(f"{found.total()} mutants: {false} false proofs")
    sys.exit(bool(false))
