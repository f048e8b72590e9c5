"""What `lanewise cc` does between clang's two stages."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count

from lanewise.cli.flags import FlagParser, add_optimizer_flags, add_source_flags, options_from, show_report
from lanewise.cli.progress import with_progress
from lanewise.cli.remarks import keeping_remarks, remark_flags_of, show_remarks
from lanewise.drivers.clang.build import Optimizer, following
from lanewise.drivers.clang.jobs import Job
from lanewise.drivers.files import write_output
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.optimizer import run_pipeline
from lanewise.options import Options
from lanewise.report.records import Report


def optimizer_for(arguments: list[str]) -> Optimizer:
    parser = FlagParser("cc", "")
    parser.value("-save-ir", "save_ir", str, "FOLDER", "keep each source's IR from before and after lanewise")
    add_optimizer_flags(parser)
    add_source_flags(parser)
    flags = parser.read(arguments)
    return partial(_optimized, flags, options_from(flags), set())


def _optimized(
    flags: argparse.Namespace, options: Options, names: set[str], text: str, job: Job, preview: Callable[[str], str]
) -> Iterator[tuple[str, bool]]:
    name = _new_name(job, names)
    _save(flags.save_ir, f"{name}.before.ll", text)
    remark_flags = remark_flags_of(job)
    with with_progress(keeping_remarks(following(job, options, preview), remark_flags), job.source) as watched:
        if options.cpus:
            from lanewise.drivers.cpus.versions import optimize_with_versions  # an ordinary build is spared the import

            module, output, report = optimize_with_versions(text, job, watched)
        else:
            report = run_pipeline(module := Module(text), watched)
            output = str(module)
    show_report(report, flags)
    if flags.stats and options.cpus:
        _show_versions(report, output, job)
    show_remarks(report, remark_flags, job.source)
    _save(flags.save_ir, f"{name}.after.ll", output)
    yield output, report.leaves_shuffles

    # clang failed on that. Only now is it worth loading LLVM to find the function at fault.
    from lanewise.drivers.opt import verified_text

    repairs = Report()
    repaired = verified_text(module, options, repairs)
    for warning in repairs.warnings:
        print(f"lanewise: warning: {warning}", file=sys.stderr)
    if repairs.warnings:
        yield repaired, True
    if output != text:
        print(f"lanewise: warning: {job.source} is left as it came, since clang fails on our output", file=sys.stderr)
        yield text, True


def _show_versions(report: Report, output: str, job: Job) -> None:
    from lanewise.drivers.cpus.sizes import with_sizes
    from lanewise.report.wording import versions_in_words

    versions, whole = with_sizes(report, output, job)
    for line in versions_in_words(versions, report.unversioned, whole):
        print(f"lanewise: {job.source}: {line}", file=sys.stderr)


def _new_name(job: Job, taken: set[str]) -> str:
    """The source's own, numbered if an earlier source of the call had it."""
    stem = os.path.splitext(os.path.basename(job.source))[0]
    name = next(each for each in chain([stem], (f"{stem}.{n}" for n in count(2))) if each not in taken)
    taken.add(name)
    return name


def _save(folder: str | None, name: str, text: str) -> None:
    if folder:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}") from None
        write_output(os.path.join(folder, name), text.encode(errors="surrogateescape"))
