"""What a check concludes."""

import sys
from collections.abc import Callable
from typing import Literal, NamedTuple

_STACK_FRAMES = 12_000  # terms are walked recursively, and are as deep as the longest chain of instructions


class Verdict(NamedTuple):
    status: Literal["proved", "proved-fast-math", "undecided", "refuted"]
    detail: str = ""  # why it is undecided, or the counterexample

    @property
    def proved(self) -> bool:
        return self.status.startswith("proved")


class Undecided(Exception):
    """The check meets something that it does not model, or runs out of budget. The message says which."""


class Refuted(Exception):
    """A change is not what it claims to be. The message says how."""


class OutOfSteps(Undecided):
    def __init__(self) -> None:
        super().__init__("the solver ran out of steps")


def require(holds: object, claim: str) -> None:
    if not holds:
        raise Undecided(f"it is not shown that {claim}")


def concluded(check: Callable[[], Verdict]) -> Verdict:
    """What `check` returns, or why it gave up."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_FRAMES))
    try:
        return check()
    except Undecided as reason:
        return Verdict("undecided", str(reason))
    except Refuted as reason:
        return Verdict("refuted", str(reason))
    except RecursionError:
        return Verdict("undecided", "a chain of instructions is too long")
    finally:
        sys.setrecursionlimit(limit)
