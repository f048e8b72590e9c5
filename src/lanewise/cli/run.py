"""`lanewise run`: a Python program, with Numba's decorators switched to lanewise in it and in its workers."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from lanewise.errors import InputError

_STARTUP = Path(__file__).parent.parent / "drivers" / "numba" / "startup"


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("lanewise run", description="Run a Python program with lanewise.install().")
    parser.add_argument(
        "--only", action="append", default=[], metavar="PACKAGE", help="switch only this; may be repeated"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module, as for python -m")
    parser.add_argument("program", help="a script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the program's own")
    given = parser.parse_args(arguments)
    if odd := [each for each in given.only if not all(map(str.isidentifier, each.split(".")))]:
        raise InputError(f"--only takes the name of a package as it is imported, not '{odd[0]}'")
    if not find_spec("numba"):
        raise InputError("this needs Numba: pip install numba")
    path = os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH"))))
    environment = {**os.environ, "PYTHONPATH": path, "LANEWISE_PACKAGES": " ".join(given.only)}
    own = arguments[len(arguments) - len(given.arguments) :]
    os.execve(sys.executable, [sys.executable, *["-m"] * given.is_module, given.program, *own], environment)
