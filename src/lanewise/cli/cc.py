"""`lanewise cc` and `lanewise c++`. A call with no work for us becomes clang before anything slow is imported."""

import os
import sys
from collections.abc import Callable

from lanewise import __version__
from lanewise.drivers.clang.arguments import (
    expand_response_files,
    makes_code,
    may_link_our_bitcode,
    refusal_by_flags,
    split_ours,
)
from lanewise.drivers.clang.installation import calling_ccache, find_clang, is_zig
from lanewise.errors import InputError


def run_c(arguments: list[str]) -> int:
    return _run(find_clang(cxx=False), arguments)


def run_cxx(arguments: list[str]) -> int:
    return _run(find_clang(cxx=True), arguments)


def _run(clang: list[str], arguments: list[str]) -> int:
    process = calling_ccache()
    if not process:
        return _compile(clang, arguments, become)
    from subprocess import call as run

    from lanewise.drivers.clang.ccache import Call

    call = Call(process, clang, split_ours(expand_response_files(arguments))[1])
    if call.declines():
        return 0
    status = _compile(clang, [*call.added_arguments, *arguments], run if call.preprocesses else become)
    if call.preprocesses and not status:
        call.mark()
    return status


def _compile(clang: list[str], arguments: list[str], hand_over: Callable[[list[str]], int]) -> int:
    ours, expanded = split_ours(expand_response_files(arguments))
    if "--version" in expanded:  # stdout stays clang's, for the tools that read it; ccache hashes both
        from lanewise.drivers.clang.ccache import tools_digest

        print(f"lanewise {__version__}\nlanewise build: {tools_digest(clang, [])}", file=sys.stderr, flush=True)
    is_compiling, refusal = makes_code(expanded), refusal_by_flags(expanded)
    say_why = _say_why if {"-stats", "--stats"} & {*ours} else lambda _: None
    if (is_compiling and not refusal) or is_zig(clang) or may_link_our_bitcode(expanded):
        from lanewise.cli.cc_optimizer import optimizer_for
        from lanewise.drivers.clang.build import build

        outcome = build(clang, expanded, optimizer_for(ours), say_why)
        if isinstance(outcome, int):
            return outcome
        clang = outcome
    elif is_compiling:
        say_why(refusal)
    ours_in_sight, unexpanded = split_ours(arguments)  # a response file may hold more than a command line can
    return hand_over([*clang, *(unexpanded if ours_in_sight == ours else expanded)])


def _say_why(reason: str) -> None:
    print(f"lanewise: plain clang compiles this: {reason}", file=sys.stderr, flush=True)


def become(command: list[str]) -> int:
    import signal

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
