"""`lanewise tool`. CMake takes `lanewise-` for a toolchain's prefix, and looks for clang's companions under it."""

from lanewise.cli.cc import become
from lanewise.drivers.clang.arguments import split_ours
from lanewise.drivers.clang.installation import COMPANIONS, find_companion
from lanewise.errors import InputError


def run(arguments: list[str]) -> int:
    name, *rest = arguments or [""]
    if name not in COMPANIONS:
        raise InputError(f"usage: lanewise tool {'|'.join(COMPANIONS)} [ARGUMENTS]")
    if name == "clang-scan-deps":  # it reads a compiler's command line, and refuses flags that clang does not know
        rest = split_ours(rest)[1]
    return become([*find_companion(name), *rest])
