"""The `lanewise` command: picks a subcommand, and turns errors into messages and exit statuses."""

import atexit
import gc
import os
import signal
import sys

from lanewise import __version__
from lanewise.errors import InputError, InternalError

# name: (module in cli/, function, summary). A module is imported only when its command runs.
COMMANDS = {
    "opt": ("opt", "run", "optimize a module of LLVM IR; flags are spelt as for LLVM's opt"),
    "cc": ("cc", "run_c", "compile C; the arguments are clang's"),
    "c++": ("cc", "run_cxx", "compile C++; the arguments are clang++'s"),
    "tool": ("tools", "run", "run the llvm-ar, llvm-ranlib or clang-scan-deps that goes with that clang"),
    "run": ("run", "run", "run a Python program, with its Numba functions compiled by lanewise"),
    "explain": ("explain", "run", "say what is vectorized in a file or a project, what is not, and why"),
    "verify": ("verify", "run", "check that the functions of one module refine those of another"),
    "demo": ("demo", "run", "vectorize a bundled kernel, check it and time it"),
}
BAD_INPUT, INTERNAL_ERROR = 2, 70
_OBJECTS_BETWEEN_COLLECTIONS = 600_000  # IR lives long, and at Python's 700 is walked again and again


def main(arguments: list[str] | None = None) -> int:
    """With no `arguments`, they are the process's own, and it is about to end."""
    if arguments is None:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # the last collections would walk all of the IR
        _open_closed_streams()
        arguments = sys.argv[1:]
    for each in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that no temporary file stays
        if signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        return _dispatch(arguments)
    except InputError as error:
        print(f"lanewise: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except InternalError as error:
        print(f"lanewise: internal error: {error}", file=sys.stderr)
        if error.__cause__:
            sys.excepthook(type(error.__cause__), error.__cause__, error.__cause__.__traceback__)
        return INTERNAL_ERROR
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:  # such as no room for a temporary file
        print(f"lanewise: error: {error}", file=sys.stderr)
        return BAD_INPUT


def _open_closed_streams() -> None:
    """Some daemons start their jobs without them. Each takes the lowest free descriptor, which is its own."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in COMMANDS:
        module, function, _ = COMMANDS[name]
        status: int = getattr(__import__(f"lanewise.cli.{module}", fromlist=[function]), function)(arguments[1:])
        return status
    if name in ("--version", "-version"):
        print(f"lanewise {__version__}")
        return 0
    commands = "\n".join(f"  {name:9}{summary}" for name, (_, _, summary) in COMMANDS.items())
    usage = f"usage: lanewise COMMAND [ARGUMENTS]\n\n{commands}"
    if name in ("-h", "--help", "-help", "help"):
        print(usage)
        return 0
    raise InputError(f"unknown command '{name}'\n{usage}" if name else f"no command\n{usage}")
