"""Reads inputs, and writes outputs whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from lanewise.errors import InputError


def read_input(path: str) -> tuple[bytes, str]:
    """The bytes of a file, or of stdin for `-`, and the name that messages give it."""
    if path == "-":
        return sys.stdin.buffer.read(), "<stdin>"
    try:
        with open(path, "rb") as file:
            return file.read(), path
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def write_output(path: str, content: bytes, executable: bool = False) -> None:
    """Write a file, or stdout for `-`."""
    try:
        if path == "-":
            with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
                stream.write(content)
        else:
            opener = partial(os.open, mode=0o777 if executable else 0o666)
            with _replacing(path) as draft, open(draft, "wb", opener=opener) as file:
                file.write(content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {'<stdout>' if path == '-' else path}: {error.strerror}") from None


@contextmanager
def _replacing(path: str) -> Iterator[str]:
    """A name to write to, which takes the place of `path` if the block ends well."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        yield path
        return
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".lanewise-{os.urandom(8).hex()}")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
