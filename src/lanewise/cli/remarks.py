"""LLVM's flags for remarks, printing and bisection: `opt`'s, and clang's as they reach a compiler's job."""

import argparse
import re
import sys
from dataclasses import replace

from lanewise.cli.flags import FlagParser
from lanewise.drivers.clang.jobs import Job
from lanewise.drivers.files import read_input, write_output
from lanewise.options import Options
from lanewise.report.records import Report

_ALL = re.compile("")


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a regular expression: {error}") from None


def _clang_pattern(text: str) -> re.Pattern[str] | None:
    """clang has accepted it as a POSIX expression. One that Python cannot read must not fail the build."""
    try:
        return pattern(text)
    except argparse.ArgumentTypeError as error:
        print(f"lanewise: warning: {error}", file=sys.stderr)
        return None


def add_remark_flags(parser: FlagParser) -> None:
    parser.value("-pass-remarks", "made", pattern, "REGEX", "print the rewrites of the passes that match")
    parser.value("-pass-remarks-missed", "missed", pattern, "REGEX", "print why they left code as it is")
    parser.value("-pass-remarks-output", "record", str, "FILE", "write all remarks as YAML")
    parser.value("-pass-remarks-filter", "recorded", pattern, "REGEX", "write only those of the passes that match")


def remark_flags_of(job: Job) -> argparse.Namespace:
    """clang's flags, under the names that `add_remark_flags` gives `opt`'s."""
    record = job.value("-opt-record-file")
    if record and not job.records_yaml:
        print(f"lanewise: warning: {record} lacks lanewise's remarks, which it writes only as YAML", file=sys.stderr)
        record = ""
    flags = argparse.Namespace(
        made=None, missed=None, record=record, recorded=_clang_pattern(job.value("-opt-record-passes"))
    )
    for argument in job.arguments:
        if found := re.fullmatch(r"-R(no-)?(?:pass(-missed)?(?:=(.*))?|(everything))", argument):
            for field in ("made", "missed") if found[4] else ("missed" if found[2] else "made",):
                setattr(flags, field, None if found[1] else _clang_pattern(found[3] or ""))
    return flags


def keeping_remarks(options: Options, flags: argparse.Namespace) -> Options:
    return replace(options, explain=bool(flags.made or flags.missed or flags.record))


def show_remarks(report: Report, flags: argparse.Namespace, source: str = "") -> None:
    """With a `source`, as clang does: the record then follows that of clang's own passes."""
    if not (flags.made or flags.missed or flags.record):
        return
    from lanewise.report import remarks  # an ordinary build is spared the import

    shown = remarks.selected(report, flags.made, flags.missed)
    lines = (
        remarks.as_clang_prints(report, it, source) if source else remarks.as_opt_prints(report, it) for it in shown
    )
    for line in lines:
        print(line, file=sys.stderr)
    if flags.record:
        recorded = remarks.selected(report, flags.recorded or _ALL, flags.recorded or _ALL)
        text = "".join(remarks.as_yaml(report, each) for each in recorded)
        write_output(flags.record, (read_input(flags.record)[0] if source else b"") + text.encode())
