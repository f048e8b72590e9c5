"""What a run-time check has established of the accesses behind it: that some groups of them share no byte.

It holds within one run of the checked code. Each access names its group in its metadata, so that a vector made of one
group's accesses stays in that group.
"""

from collections.abc import Iterable, Sequence

from lanewise.ir.function import Instruction

GROUP = "lanewise.group"


def mark_groups(groups: Sequence[Sequence[Instruction]], pairs: Iterable[tuple[int, int]]) -> None:
    """Each pair holds the positions of two groups that are apart."""
    apart = next(it for group in groups for it in group).parent.function.groups_apart
    names = [str(len(apart) + position) for position in range(len(groups))]
    for name, group in zip(names, groups):
        apart[name] = set()
        for access in group:
            access.update(metadata={**access.metadata, GROUP: name})
    for one, other in pairs:
        apart[names[one]].add(names[other])
        apart[names[other]].add(names[one])
