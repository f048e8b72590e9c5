"""Runs a call's jobs as clang's driver would, but with each output written whole or not at all."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lanewise.drivers.clang import zig
from lanewise.drivers.clang.arguments import may_link_our_bitcode, options_in
from lanewise.drivers.clang.installation import is_zig
from lanewise.drivers.clang.jobs import ACTIONS, Job, list_jobs
from lanewise.drivers.clang.stages import first_stage, loop_preview, second_stage, splits_before_loops, thin_stage
from lanewise.drivers.files import is_stream, read_input, scratch_folder, write_output
from lanewise.errors import InputError, InternalError
from lanewise.options import Options, strict_by_environment

# Takes stage 1's text, its job and its preview. Yields the text to compile, then safer ones for as long as clang fails
# on them; each with whether LLVM's loop vectorizer will make shuffles in it.
Optimizer = Callable[[str, Job, Callable[[str], str]], Iterator[tuple[str, bool]]]
_NO_SECOND_SLP = "-plugin-opt=-vectorize-slp=false"  # the linker would pack what we have found to be quicker as it is
_LATE_REMARK = re.compile(rb"^(remark): (.+?:\d+:\d+): ", re.M)  # as clang spells one for IR, and no editor reads it


class Ran(NamedTuple):
    status: int
    said: bytes  # its stderr


def build(
    clang: list[str], arguments: list[str], optimizer: Optimizer, say_why: Callable[[str], None]
) -> int | list[str]:
    """clang's exit status. If the call holds no job for us, nothing is done, and this is the command to hand it to."""
    with scratch_folder() as folder:
        driver = _driver(clang, arguments, folder)
        listing = list_jobs(driver, arguments, folder)
        jobs = zig.linked_by_zig(clang, arguments, listing.jobs) if is_zig(clang) else listing.jobs
        for reason in dict.fromkeys(job.refusal for job in jobs if job.makes_code and job.refusal):
            say_why(reason)
        is_ours = may_link_our_bitcode(arguments) and not any(job.makes_code and job.refusal for job in jobs)
        links = [job for job in jobs if is_ours and job.has_prefix(("-plugin-opt=",))]
        if "-###" in arguments or (jobs == listing.jobs and not any(job.vectorizes for job in jobs)):
            return driver + [f"-Wl,{_NO_SECOND_SLP}"] * bool(links)
        jobs = [job.adding(_NO_SECOND_SLP) if job in links else job for job in jobs]
        sys.stderr.write(listing.said)
        _write_database_entry(driver, arguments, folder)
        runner = _Runner(folder, read_input("-")[0] if any(job.source == "-" for job in jobs) else None)
        return runner.run_all(jobs, optimizer, clang, "-v" in arguments)


def scalar_ir(clang: list[str], arguments: list[str], with_passes: bool = True) -> str:
    """The text that `lanewise cc` would hand to the optimizer for the one source in `arguments`."""
    with scratch_folder() as folder:
        clang = _driver(clang, arguments, folder)
        listing = list_jobs(clang, ["-c", *arguments, "-o", f"{folder}/object"], folder)
        if not listing.jobs:
            said = _Runner(folder).run(Job((*clang, "-fsyntax-only", *arguments))).said
            raise InputError("clang rejects the arguments:\n" + said.decode(errors="replace").rstrip())
        if not listing.jobs[0].vectorizes:
            why = listing.jobs[0].refusal or "they make no code"
            raise InputError(f"with these flags lanewise leaves the code to clang: {why}")
        runner = _Runner(folder, read_input("-")[0] if listing.jobs[0].source == "-" else None)
        job = first_stage(listing.jobs[0].confined_to(folder), f"{folder}/scalar.ll")
        ran = runner.run(job if with_passes else job.adding("-disable-llvm-passes"))
        if ran.status:
            raise InputError("clang cannot compile the source:\n" + ran.said.decode(errors="replace").rstrip())
        return _read_text(f"{folder}/scalar.ll")


def assembly(clang: list[str], arguments: list[str], text: str, combines: bool) -> str:
    """What `lanewise cc -S` would make of `text`, the optimized form of the one source in `arguments`."""
    with scratch_folder() as folder:
        arguments = ["-S", *arguments, "-fno-lto", "-o", f"{folder}/code.s"]
        job = list_jobs(_driver(clang, arguments, folder), arguments, folder).jobs[0].confined_to(folder)
        write_output(f"{folder}/vector.ll", text.encode())
        ran = _Runner(folder).run(second_stage(job, f"{folder}/vector.ll", job.output, combines))
        if ran.status:
            raise InputError("clang makes no assembly:\n" + ran.said.decode(errors="replace").rstrip())
        return _read_text(job.output)


def object_code(job: Job, text: str, combines: bool) -> bytes:
    """What stage 2 makes of `text` without link-time optimization, each function in a section; empty if it fails."""
    with scratch_folder() as folder:
        job = job.confined_to(folder).without((*ACTIONS, "-flto=", "-flto-unit", "-fno-unique-section-names"))
        job, path = Job((*job.arguments[:-1], "-emit-obj", "-ffunction-sections", job.source)), f"{folder}/vector.ll"
        write_output(path, text.encode(errors="surrogateescape"))
        failed = _Runner(folder).run(second_stage(job, path, f"{folder}/object", combines)).status
        return b"" if failed else read_input(f"{folder}/object")[0]


def following(job: Job, options: Options, preview: Callable[[str], str] | None = None) -> Options:
    """With what `job` does to loops after us."""
    if not splits_before_loops(job):
        return replace(options, vectorizes_loops="-vectorize-loops" in job.arguments)
    has_libm = not job.has_prefix(("-ffreestanding", "-fveclib="))
    return replace(options, loop_vectorizer_follows=True, links_libmvec=has_libm, preview=preview or _Preview(job))


def compile_job(clang: list[str], arguments: list[str]) -> Job:
    """That of the one source in `arguments`."""
    with scratch_folder() as folder:
        return list_jobs(_driver(clang, arguments, folder), ["-c", *arguments, "-o", f"{folder}/object"], folder).jobs[
            0
        ]


class _Preview:
    """Runs LLVM's loop vectorizer on a text, and keeps its remarks, which stage 2 cannot make again."""

    def __init__(self, job: Job) -> None:
        self.job, self.said, self.recorded = job, b"", b""

    def __call__(self, text: str) -> str:
        """Empty if clang fails, as it then will in stage 2."""
        with scratch_folder() as folder:
            write_output(f"{folder}/scalar.ll", text.encode(errors="surrogateescape"))
            job = loop_preview(self.job.confined_to(folder), f"{folder}/scalar.ll", f"{folder}/loops.ll")
            if (ran := _Runner(folder).run(job)).status:
                return ""
            self.said = b"".join(each for each in ran.said.splitlines(True) if b"=loop-vectorize]" in each)
            record = read_input(job.value("-opt-record-file"))[0] if job.value("-opt-record-file") else b""
            self.recorded = b"".join(re.findall(rb"(?s)--- !\w+\nPass: +loop-vectorize\n.*?\n\.\.\.\n", record))
            return _read_text(f"{folder}/loops.ll")


def _write_database_entry(driver: list[str], arguments: list[str], folder: str) -> None:
    """The driver itself writes the file of -MJ, but not under -###."""
    paths = [each[3:] or "".join(arguments[at + 1 : at + 2]) for at, each in options_in(arguments) if each[:3] == "-MJ"]
    if paths:
        _Runner(folder).run(Job((*driver, "-fdriver-only", *arguments)))
        if os.path.isfile(paths[-1]) and not is_stream(paths[-1]):
            write_output(paths[-1], read_input(paths[-1])[0].replace(b'"-fdriver-only", ', b""))


def _driver(clang: list[str], arguments: list[str], folder: str) -> list[str]:
    return zig.compiler(clang, arguments, folder) if is_zig(clang) else clang


def _read_text(path: str) -> str:
    return read_input(path)[0].decode(errors="surrogateescape")


class _Runner:
    def __init__(self, folder: str, stdin: bytes | None = None) -> None:
        self.folder, self.stdin = folder, stdin

    def run_all(self, jobs: list[Job], optimizer: Optimizer, clang: list[str], verbose: bool) -> int:
        """Like clang, go on after a failure with the jobs that do not need its output."""
        status, missing = 0, set[str]()
        for job in jobs:
            if not missing.isdisjoint(job.arguments):
                missing.add(job.output)
                continue
            if verbose:
                print(f' "{job.arguments[0]}" {shlex.join(job.arguments[1:])}', file=sys.stderr)
            ran = self._produce(job, optimizer) if job.is_clang else self._run_in_place(job)
            sys.stderr.flush()
            sys.stderr.buffer.write(ran.said + _failure(job, ran.status, clang).encode())
            sys.stderr.buffer.flush()
            if ran.status:
                status = status or max(ran.status, 1)
                missing.add(job.output)
        return status

    def run(self, job: Job) -> Ran:
        try:
            stdin = self.stdin if "-" in job.arguments else None
            done = subprocess.run(job.arguments, input=stdin, stderr=subprocess.PIPE, close_fds=False)
        except OSError as error:
            raise InputError(f"cannot run {job.arguments[0]}: {error.strerror}") from None
        return Ran(done.returncode, done.stderr)

    def _run_in_place(self, job: Job) -> Ran:
        """Linkers record the path that they write to. If one fails, the older output is put back."""
        path, older, status = job.output, os.path.join(tempfile.mkdtemp(dir=self.folder), "older"), 1
        is_file = not is_stream(path)
        if has_older := is_file and os.path.lexists(path) and os.access(path, os.R_OK, follow_symlinks=False):
            shutil.copy2(path, older, follow_symlinks=False)
        try:
            status = (ran := self.run(job)).status
            return ran
        finally:
            if status and is_file:
                with suppress(OSError):
                    os.unlink(path)
                if has_older:
                    shutil.move(older, path)

    def _produce(self, job: Job, optimizer: Optimizer) -> Ran:
        """Run `job` with its outputs in a folder of their own, and move them to their places if it succeeds."""
        folder = tempfile.mkdtemp(dir=self.folder)
        drafts = {}
        for flag in (*["-opt-record-file"] * (job.vectorizes and job.records_yaml), "-split-dwarf-output", "-o"):
            if (path := job.value(flag)) and not path.startswith(self.folder):
                path = path if path == "-" else os.path.join(job.value("-working-directory"), path)
                draft = os.path.join(tempfile.mkdtemp(dir=folder), os.path.basename(path) or "output")
                # clang replaces a link that -o names, and follows any other.
                drafts[draft] = path if flag == "-o" or is_stream(path) else os.path.realpath(path)
                job = job.redirected(flag, draft)
        ran = self._compile(job, optimizer, folder) if job.vectorizes else self.run(job)
        for draft, path in drafts.items():
            if not ran.status and os.path.exists(draft):
                try:
                    write_output(path, read_input(draft)[0], os.stat(draft).st_mode & 0o777)
                except InputError as error:
                    return Ran(1, ran.said + os.fsencode(f"lanewise: error: {error}\n"))
        return ran

    def _compile(self, job: Job, optimizer: Optimizer, folder: str) -> Ran:
        path, record = f"{folder}/{os.path.basename(job.source)[:100]}.ll", job.value("-opt-record-file")
        first = self.run(first_stage(job, path))
        if first.status:
            return first
        scalar, second, plain = _read_text(path), first, None
        for text, combines in optimizer(scalar, job, preview := _Preview(job)):
            write_output(path, text.encode(errors="surrogateescape"))
            second_job = second_stage(job, path, job.output, combines)
            second = self.run(second_job.redirected("-opt-record-file", f"{folder}/record"))
            if plain is None and (second.status or re.search(rb"warning: ", second.said)):
                plain = self._diagnose(job, folder, first)
            if not second.status or (plain and plain.status):
                break
            if strict_by_environment():
                raise InternalError(f"clang fails on our IR for {job.source}:\n{second.said.decode(errors='replace')}")
        if job.is_thin and not second.status:
            shutil.move(job.output, path)
            third = self.run(thin_stage(job, path))
            second = Ran(third.status, second.said + third.said)
        if "-emit-llvm" in job.arguments and not second.status:  # its first line names the file that it was read from
            write_output(job.output, read_input(job.output)[0].replace(os.fsencode(path), os.fsencode(job.source), 1))
        if record and not second.status and job.records_yaml:
            write_output(record, read_input(record)[0] + preview.recorded + read_input(f"{folder}/record")[0])
        said = b"".join(each for each in preview.said.splitlines(True) if each not in second.said) + second.said
        return (
            plain
            if plain and plain != first and (plain.status or not second.status)
            else Ran(second.status, first.said + _LATE_REMARK.sub(rb"\2: \1: ", said))
        )

    def _diagnose(self, job: Job, folder: str, first: Ran) -> Ran:
        """The back end's diagnostics with their places in the source, which only one unbroken run can give."""
        if job.source != "-" and not os.path.isfile(job.source):  # a pipe is read only once
            return first
        job = job.without(["-vectorize-slp"], ["-opt-record-file", "-split-dwarf-output", "-stack-usage-file"])
        return self.run(job.redirected("-o", f"{folder}/plain"))


def _failure(job: Job, status: int, clang: list[str]) -> str:
    """What clang's driver adds when a job fails."""
    name = os.path.basename(clang[0])
    tool = "clang frontend" if job.is_clang else "assembler" if job.arguments[0].endswith("as") else "linker"
    if status < 0:
        return f"{name}: error: {tool} command failed due to signal: {signal.strsignal(-status)}\n"
    if status == 0 or (status == 1 and (job.is_clang or job.arguments[0] == clang[0])):
        return ""
    return f"{name}: error: {tool} command failed with exit code {status} (use -v to see invocation)\n"
