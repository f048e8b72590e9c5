"""Runs a step in a child process, because LLVM ends the process on input that it does not expect."""

import faulthandler
import os
import pickle
import signal
import tempfile
import warnings
from collections.abc import Callable
from typing import BinaryIO, NoReturn, TypeVar

import llvmlite.binding as binding

Result = TypeVar("Result")


class Crash(Exception):
    """The child ended without a result. The message is LLVM's last words, or the signal."""


def isolated(step: Callable[[], Result]) -> tuple[Result, str]:
    """The result of `step`, and what it wrote to stderr. What `step` raises is raised here.

    >>> isolated(os.abort)
    Traceback (most recent call last):
    lanewise.llvm.isolation.Crash: Aborted
    """
    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as log, open(reading, "rb") as results:
        with open(writing, "wb") as to_parent:
            # Holding llvmlite's lock means that no other thread is inside LLVM when the child's copy is taken.
            with binding.ffi.lib._lock, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                child = os.fork()
            if child == 0:
                _serve(step, to_parent, log.fileno())
        try:
            answer = results.read()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        said = log.read().decode(errors="replace")
    if status:
        raise Crash(said.strip() or (signal.strsignal(-status) if status < 0 else f"exit status {status}"))
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result, said


def _serve(step: Callable[[], object], to_parent: BinaryIO, log: int) -> NoReturn:
    status = 1
    try:
        faulthandler.disable()
        os.dup2(log, 2)
        try:
            answer: tuple[object, Exception | None] = step(), None
        except Exception as error:
            answer = None, error
        pickle.dump(answer, to_parent)
        to_parent.flush()
        status = 0
    finally:
        os._exit(status)
