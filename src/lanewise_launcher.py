"""Starts the commands. A copy is installed beside them, where Python finds it even while pip hides site-packages."""

import os
import sys


def main(*command: str) -> int:
    try:
        from lanewise.cli.main import main as run
    except ModuleNotFoundError:
        if sys.flags.ignore_environment:
            raise
        os.execv(sys.executable, [sys.executable, "-E", *sys.argv])  # pip's build isolation works through PYTHONPATH
    sys.argv[1:1] = command
    return run()


def cc() -> int:
    return main("cc")


def cxx() -> int:
    return main("c++")


def archiver() -> int:
    return main("tool", "llvm-ar")


def indexer() -> int:
    return main("tool", "llvm-ranlib")


def scanner() -> int:
    return main("tool", "clang-scan-deps")
