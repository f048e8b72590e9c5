"""What a run-time check has established of the accesses behind it: that some groups of them share no byte.

It holds within one run of the checked code. Each access names its group in its metadata, so that a vector made of one
group's accesses stays in that group.

A mark may also hold *one way*: a group of loads reads nothing that another group has stored earlier in their block.
That lets code work in place.
"""

from collections.abc import Iterable, Sequence

from lanewise.ir.function import Instruction

GROUP = "lanewise.group"
Pairs = Iterable[tuple[int, int]]  # positions of groups


def mark_groups(groups: Sequence[Sequence[Instruction]], pairs: Pairs, one_way: Pairs = ()) -> None:
    """Each of `pairs` is apart. In each of `one_way`, the first group has the stores."""
    function = next(it for group in groups for it in group).parent.function
    apart, unseen = function.groups_apart, function.groups_unseen
    names = [str(len(apart) + position) for position in range(len(groups))]
    for name, group in zip(names, groups):
        apart[name], unseen[name] = set(), set()
        for access in group:
            access.update(metadata={**access.metadata, GROUP: name})
    for one, other in pairs:
        apart[names[one]].add(names[other])
        apart[names[other]].add(names[one])
    for stores, loads in one_way:
        unseen[names[stores]].add(names[loads])


def loads_after_stores(
    writing: Sequence[Instruction], loads: Sequence[Instruction]
) -> list[tuple[tuple[Instruction, ...], tuple[Instruction, ...]]]:
    """What a one-way mark keeps apart: each run of stores, and the loads that follow it."""
    runs: dict[tuple[Instruction, ...], list[Instruction]] = {}
    for store in (each for each in writing if each.op.endswith("store")):
        runs.setdefault(tuple(each for each in loads if each.order > store.order), []).append(store)
    return [(tuple(stores), later) for later, stores in runs.items() if later]
