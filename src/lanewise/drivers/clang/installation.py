"""Finds the clang to run: `LANEWISE_CLANG`, else a clang 22 on PATH, else the one inside the ziglang package.

Also finds the ccache that runs us.
"""

import os
import sys

from lanewise.errors import InputError

# The IR and the names of clang's passes change with each release, and llvmlite holds this one.
VERSION = 22
ADVICE = (
    f"lanewise works with clang {VERSION}.x: install clang-{VERSION}, point LANEWISE_CLANG at one, "
    "or install lanewise's `cc` extra, which brings one (ziglang 0.17)"
)


# Each with what stands in for it, in zig and on the system.
COMPANIONS = {"llvm-ar": "ar", "llvm-ranlib": "ranlib", "clang-scan-deps": ""}


def find_companion(name: str) -> list[str]:
    """The command of a tool that reads what our clang writes."""
    clang, plain = find_clang(cxx=False)[0], COMPANIONS[name]
    if is_zig([clang]) and plain:
        return [clang, plain]
    beside = os.path.join(os.path.dirname(os.path.realpath(clang)), name)
    if found := [*filter(_is_program, [beside]), *_programs(f"{name}-{VERSION}"), *_programs(name), *_programs(plain)]:
        return found[:1]
    raise InputError(f"found no {name} beside {clang} or on PATH")


def find_clang(cxx: bool) -> list[str]:
    """The command that compiles C, or C++."""
    path = _chosen() or _on_path() or _in_ziglang()
    if not path:
        raise InputError(f"found no clang {VERSION}; {ADVICE}")
    if is_zig([path]):
        return [path, "c++" if cxx else "cc"]
    folder, name = os.path.split(path)
    if not cxx:
        return [path, "--driver-mode=gcc"] if "++" in name else [path]
    sibling = os.path.join(folder, name.replace("clang", "clang++"))
    return [sibling] if sibling != path and _is_program(sibling) else [path, "--driver-mode=g++"]


def is_zig(command: list[str]) -> bool:
    return os.path.basename(command[0]) == "zig"


def calling_ccache() -> int:
    """The process of the ccache that waits for this call, perhaps behind a wrapper; 0 if there is none.

    For a call that it does not cache, such as a user's -E, ccache becomes the compiler, and so is not found.
    """
    process = os.getppid()
    try:
        while process and not os.path.basename(os.readlink(f"/proc/{process}/exe")).startswith("ccache"):
            with open(f"/proc/{process}/stat", "rb") as status:
                process = int(status.read().rpartition(b")")[2].split()[1])
    except OSError:  # another user's process
        return 0
    return process


def _chosen() -> str:
    name = os.environ.get("LANEWISE_CLANG", "")
    found = [name] if os.sep in name else _programs(name)
    if name and not (found and _is_program(found[0])):
        raise InputError(f"LANEWISE_CLANG is '{name}', which is not a program")
    if name and os.path.basename(os.path.realpath(found[0])).startswith("lanewise"):
        raise InputError(f"LANEWISE_CLANG is '{name}', which is lanewise itself; it must name clang")
    return found[0] if name else ""


def _on_path() -> str:
    """A bare `clang` shows its version by where its headers are, which is quicker than asking it."""
    for name in (f"clang-{VERSION}", "clang"):
        for path in _programs(name):
            folder, real_name = os.path.split(os.path.realpath(path))
            headers = [os.path.join(folder, "..", lib, "clang", str(VERSION)) for lib in ("lib", "lib64")]
            if not real_name.startswith("lanewise") and (name != "clang" or any(map(os.path.isdir, headers))):
                return path
    return ""


def _in_ziglang() -> str:
    return next(filter(_is_program, (os.path.join(folder, "ziglang", "zig") for folder in sys.path)), "")


def _programs(name: str) -> list[str]:
    return list(filter(_is_program, (os.path.join(folder or ".", name) for folder in os.get_exec_path())))


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
