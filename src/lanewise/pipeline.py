"""The passes and their order, in one table for clang, `opt` and Numba."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from lanewise.analysis.loops import has_cycle
from lanewise.candidates import Candidate
from lanewise.choose import choose, choose_loops
from lanewise.combine import demanded_elements, lane_order, sign_flips, vector_combine
from lanewise.errors import InputError
from lanewise.scalar import nary_reassociate, skipped_terms, tidy
from lanewise.session import Session
from lanewise.slp import vectorizer as slp
from lanewise.transform import accumulators, exit_blocks, short_vectors, unrolling
from lanewise.transform.arrays import reference_counts, scratch_arrays, specialization
from lanewise.transform.forwarding import carried_loads
from lanewise.transform.if_conversion import conversion
from lanewise.transform.versioning import blocks

Pass = Callable[[Session], None]


def _best_of(offer: Callable[[Session], Iterable[Candidate]]) -> Pass:
    return lambda session: choose(session, offer(session))


def _vectorize_loops(session: Session) -> None:
    if not has_cycle(session.function):
        return
    from lanewise.loop import vectorizer as loop_vectorizer  # a module with no loop is spared the import

    choose_loops(session, loop_vectorizer.candidates(session))
    if loop_vectorizer.hand_over(session):  # LLVM's lanes repeat each other's work, which SLP would count as saved
        own, session.pass_name = session.pass_name, "tidy"
        tidy.run(session)
        session.pass_name = own


def _vectorize_blocks(session: Session) -> None:
    slp.run(session)
    accumulators.run(session)


DEFAULT, NUMBA, BOTH = {"default"}, {"numba"}, {"default", "numba"}
# Between Numba's stages, LLVM simplifies the function: sizes and counts become constants, and loops are unrolled.
_TABLE: tuple[tuple[str, Pass, set[str], int], ...] = (
    # name, what it runs, for whom, Numba's stage
    ("scratch-arrays", scratch_arrays.run, NUMBA, 1),
    ("specialize-arrays", specialization.run, NUMBA, 1),
    ("scratch-arrays", scratch_arrays.run, NUMBA, 2),
    ("reference-counts", reference_counts.run, NUMBA, 2),
    ("request-unrolling", unrolling.run, NUMBA, 2),
    ("request-unrolling", unrolling.run, NUMBA, 3),
    ("iteration-lanes", _vectorize_loops, BOTH, 4),
    ("carried-loads", carried_loads.run, DEFAULT, 4),
    ("exit-blocks", exit_blocks.run, DEFAULT, 4),
    ("branches-to-selects", _best_of(conversion.candidates), BOTH, 4),
    ("short-vectors", _best_of(short_vectors.candidates), DEFAULT, 4),
    ("version-blocks", _best_of(blocks.candidates), BOTH, 4),
    ("slp-vectorizer", _vectorize_blocks, BOTH, 4),
    ("skipped-terms", skipped_terms.run, BOTH, 4),
    ("vector-combine", vector_combine.run, BOTH, 4),
    ("small-temporaries", scratch_arrays.run_for_any_size, NUMBA, 4),
    ("lane-order", lane_order.run, DEFAULT, 4),
    ("demanded-elements", demanded_elements.run, DEFAULT, 4),
    ("nary-reassociate", nary_reassociate.run, DEFAULT, 4),
    ("sign-flips", sign_flips.run, DEFAULT, 4),
    ("tidy", tidy.run, DEFAULT, 4),
)
ORDER = (
    # first, then, because
    ("specialize-arrays", "iteration-lanes", "one check at the entry spares each loop its own"),
    ("iteration-lanes", "branches-to-selects", "it needs scalar loops, and weighs itself against SLP"),
    ("iteration-lanes", "version-blocks", "a loop with two versions of its body has no lanes"),
    ("carried-loads", "version-blocks", "it works on loops of one block"),
    ("exit-blocks", "slp-vectorizer", "the shuffles of a loop's results need their block"),
    ("version-blocks", "slp-vectorizer", "a partly vectorized block hides its runs of stores"),
    ("slp-vectorizer", "nary-reassociate", "SLP needs lanes of like shape"),
    ("vector-combine", "demanded-elements", "the folds leave lanes that nothing reads"),
)

PASSES = {name: run for name, run, _, _ in _TABLE}
DEFAULT_PIPELINE = tuple(name for name, _, users, _ in _TABLE if users >= DEFAULT)
NUMBA_STAGES = tuple(
    tuple(name for name, _, users, _ in rows if users >= NUMBA) for _, rows in groupby(_TABLE, lambda row: row[3])
)


def passes_named(names: Sequence[str] | None) -> list[tuple[str, Pass]]:
    """By default, those of clang and `opt`."""
    for name in names or ():
        if name not in PASSES:
            raise InputError(f"unknown pass '{name}'; the passes are {', '.join(PASSES)}")
    return [(name, PASSES[name]) for name in (DEFAULT_PIPELINE if names is None else names)]


def check_order(names: Sequence[str]) -> None:
    for first, then, reason in ORDER:
        if names.index(first) > names.index(then):
            raise ValueError(f"{first} must run before {then}: {reason}")


check_order([row[0] for row in _TABLE])
