"""What `lanewise cc` does between clang's two stages."""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial

from lanewise.cli.flags import FlagParser, add_optimizer_flags, options_from, show_report
from lanewise.cli.progress import with_progress
from lanewise.cli.remarks import keeping_remarks, remark_flags_of, show_remarks
from lanewise.drivers.clang.build import Optimizer
from lanewise.drivers.clang.jobs import Job
from lanewise.drivers.files import write_output
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.options import Options
from lanewise.pipeline import run_pipeline
from lanewise.report.records import Report


def optimizer_for(arguments: list[str]) -> Optimizer:
    parser = FlagParser("cc", "")
    parser.value("-save-ir", "save_ir", str, "FOLDER", "keep each source's IR from before and after lanewise")
    add_optimizer_flags(parser)
    flags = parser.read(arguments)
    return partial(_optimized, flags, options_from(flags))


def _optimized(flags: argparse.Namespace, options: Options, text: str, job: Job) -> Iterator[str]:
    _save(flags.save_ir, job, "before", text)
    module, remark_flags = Module(text), remark_flags_of(job)
    with with_progress(keeping_remarks(options, remark_flags), job.source) as watched:
        report = run_pipeline(module, watched)
    show_report(report, flags)
    show_remarks(report, remark_flags, job.source)
    _save(flags.save_ir, job, "after", str(module))
    yield str(module)

    # clang failed on that. Only now is it worth loading LLVM to find the function at fault.
    from lanewise.drivers.opt import verified_text

    repairs = Report()
    repaired = verified_text(module, options, repairs)
    for warning in repairs.warnings:
        print(f"lanewise: warning: {warning}", file=sys.stderr)
    if repairs.warnings:
        yield repaired
    if module.changed:
        print(f"lanewise: warning: {job.source} is left as it came, since clang fails on our output", file=sys.stderr)
        yield text


def _save(folder: str | None, job: Job, stage: str, text: str) -> None:
    if folder:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}") from None
        name = os.path.splitext(os.path.basename(job.source))[0]
        write_output(os.path.join(folder, f"{name}.{stage}.ll"), text.encode(errors="surrogateescape"))
