"""What tells this build of lanewise from every other. Caches are keyed on it, since many builds share a version."""

import hashlib
import os
import sys
from functools import cache
from glob import glob

import lanewise

_LIBRARIES = ("llvmlite", "bitwuzla")  # the solver decides which rewrites are kept


def digest(*parts: object) -> str:
    """A short name for values whose `repr` is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@cache
def build_digest() -> str:
    """Of the package's files, wherever and whenever they were installed, and of what runs them."""
    versions = [_installed(name) for name in _LIBRARIES]
    return digest(_contents(lanewise.__path__[0]), lanewise.__version__, versions, sys.version_info[:2])


def _installed(library: str) -> list[str]:
    """The name of its metadata, which holds its version. Importing importlib.metadata adds 55 ms to a hit of ccache."""
    return next(filter(None, (sorted(glob(f"{library}-*-info", root_dir=folder or ".")) for folder in sys.path)), [])


def _contents(folder: str) -> list[tuple[str, object]]:
    """Less what Python and editors leave there."""
    found: list[tuple[str, object]] = []
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name == "__pycache__" or name.startswith("."):
            continue
        if os.path.isdir(path):
            found.append((name, _contents(path)))
        else:
            with open(path, "rb") as file:
                found.append((name, hashlib.sha256(file.read()).hexdigest()))
    return found
