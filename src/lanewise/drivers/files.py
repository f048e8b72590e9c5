"""Reads inputs, and writes outputs whole or not at all, and never over a file that was not meant."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from lanewise.errors import InputError, check_size

_CHUNK = 1 << 20
_MOST_LINKS = 40  # Linux follows no more


class Kind(NamedTuple):
    """A kind of file that we write, known by its name or by how it starts."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes  # a regular expression


MODULE = Kind("LLVM IR", (".ll", ".bc"), rb"; ModuleID|source_filename|BC\xc0\xde|\xde\xc0\x17\x0b")
PAGE = Kind("a page", (".html", ".htm"), rb"<!doctype html>.*<title>lanewise explain</title>")
REMARKS = Kind("a record of remarks", (".yaml", ".yml"), rb"--- !")


def read_input(path: str) -> tuple[bytes, str]:
    """The bytes of a file, or of stdin for `-`, and the name that messages give it."""
    if path == "-":
        return sys.stdin.buffer.read(), "<stdin>"
    try:
        with open(path, "rb") as file:
            return file.read(), path
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_module(path: str) -> tuple[bytes, str]:
    """As `read_input`. One past the limit is refused: a file unread, and a stream once it gets there."""
    name, parts = "<stdin>" if path == "-" else path, []
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            check_size(os.fstat(file.fileno()).st_size, name)
            while part := file.read(_CHUNK):
                parts.append(part)
                check_size((len(parts) - 1) * _CHUNK + len(part), name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    return b"".join(parts), name


def check_output(flag: str, path: str, kind: Kind, others: Iterable[str] = ()) -> None:
    """Refuse a `path` that names one of the command's `others`, or a file of another kind.

    A flag whose value was forgotten takes the next argument, which is often a source.
    """
    if is_stream(path):
        return
    for other in others:
        if not is_stream(other) and _is_same_file(path, other):
            raise InputError(f"{flag} would overwrite {other}")
    if not os.path.exists(path):
        return
    if not os.access(path, os.W_OK):
        raise InputError(f"{flag} would overwrite {path}, which is read-only")
    if not path.lower().endswith(kind.suffixes):
        with _writing(path), open(path, "rb") as file:
            start = file.read(1024)
        if start and not re.match(kind.start, start, re.S):
            raise InputError(f"{flag} would overwrite {path}, which is not {kind.name}; name another file or remove it")


def write_output(path: str, content: bytes, mode: int | None = None) -> None:
    """Write a file, or stdout for `-`. A link to a file is replaced, and that file stays.

    With no `mode`, the permissions are those of the file that is replaced, or else the umask's.
    """
    with _writing(path):
        if is_stream(path):
            descriptor = _descriptor(path)
            with open(path if descriptor is None else descriptor, "wb", closefd=descriptor is None) as stream:
                stream.write(content)
            return
        if mode is None and os.path.exists(path):
            mode = os.stat(path).st_mode & 0o777
        draft = os.path.join(os.path.dirname(path), f".lanewise-{os.urandom(8).hex()}")
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o666 if mode is None else mode)) as file:
                file.write(content)
            if mode is not None:
                with suppress(OSError):  # not every file system has permissions
                    os.chmod(draft, mode)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def is_stream(path: str) -> bool:
    """Whether it is written in place: a device, a pipe, or a descriptor, even one that leads to a file."""
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def scratch_folder() -> Iterator[str]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="lanewise-")
    except OSError as error:
        raise InputError(f"cannot make a temporary folder: {error.strerror}") from None
    with folder as path:
        yield path


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {'<stdout>' if path == '-' else path}: {error.strerror}") from None


def _descriptor(path: str) -> int | None:
    """The one that `path` stands for. Opening it anew would empty a file that the shell appends to.

    >>> _descriptor("/dev/stderr"), _descriptor("/dev/fd/7"), _descriptor("/dev/null")
    (2, 7, None)
    """
    if path == "-":
        return sys.stdout.fileno()
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _is_same_file(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)
