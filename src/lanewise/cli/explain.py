"""`lanewise explain`: what was vectorized in a file or a project, what was not, and why."""

import argparse
import json
import sys
from dataclasses import replace
from functools import partial
from itertools import islice

from lanewise.cli.flags import FlagParser, add_optimizer_flags, add_source_flags, add_target_flags, count, options_from
from lanewise.cli.progress import progress_bar, with_progress
from lanewise.drivers.clang.arguments import expand_response_files, is_source, options_in, split_ours
from lanewise.drivers.explain import profiles
from lanewise.drivers.explain.advice import Subject
from lanewise.drivers.explain.explanation import check_patterns, explain
from lanewise.drivers.explain.modules import IrFile
from lanewise.drivers.explain.project import Command, chosen, explain_project, read_database
from lanewise.drivers.explain.sources import SourceFile
from lanewise.drivers.files import PAGE, check_output, write_output
from lanewise.errors import InputError
from lanewise.options import Options
from lanewise.report.findings import Explanation

_IR_SUFFIXES = (".ll", ".bc")
# Whether each takes a value.
_OWN = {
    "function": True,
    "html": True,
    "p": True,
    "profile": True,
    "top": True,
    "json": False,
    "h": False,
    "help": False,
}


def run(arguments: list[str]) -> int:
    own, others = _split(expand_response_files(arguments))
    flags = _parser().parse_args(own)
    if flags.html == "-" and flags.json:
        raise InputError("--html - and --json would both write to stdout")
    flags.profile = flags.profile and profiles.read_profile(flags.profile)
    samples = profiles.samples_of(flags.profile) if flags.profile and flags.profile.kind == "perf" else None
    explanation = _of_project(flags, others) if flags.build else _of_file(flags, others)
    check_patterns(explanation)
    if samples:
        profiles.rank_by_samples(explanation, samples)
    else:
        (profiles.rank_by_counts if flags.profile else profiles.rank_by_estimate)(explanation)
    for warning in explanation.warnings:
        print(f"lanewise: warning: {warning}", file=sys.stderr)
    if flags.html:
        from lanewise.report.page import page

        write_output(flags.html, page(explanation).encode())
    if flags.json:
        from lanewise.report.document import document

        write_output("-", f"{json.dumps(document(explanation), indent=1)}\n".encode())
    elif not flags.html:
        from lanewise.report.terminal import show

        show(explanation, flags.top)
    return 0


def _of_file(flags: argparse.Namespace, others: list[str]) -> Explanation:
    path, others = _file_among(others)
    if flags.html:
        check_output("--html", flags.html, PAGE, [path])
    subject, options = _subject(path, others)
    with with_progress(options, subject.name) as watched:
        return _explained(flags, subject, watched)


def _of_project(flags: argparse.Namespace, others: list[str]) -> Explanation:
    """The flags among `others` follow those of each command."""
    paths = {at: each for at, each in options_in(others) if not each.startswith("-")}
    database, commands = read_database(flags.build)
    if flags.html:
        check_output("--html", flags.html, PAGE, [database, *(each.source for each in commands)])
    commands, added = chosen(commands, [*paths.values()]), [it for at, it in enumerate(others) if at not in paths]
    with progress_bar(len(commands)) as done:
        explanation = explain_project(database, commands, partial(_of_command, flags, added), done)
    explanation.flags = added
    return explanation


def _of_command(flags: argparse.Namespace, added: list[str], command: Command) -> Explanation:
    return _explained(flags, *_subject(command.source, [*command.flags, *added]))


def _explained(flags: argparse.Namespace, subject: Subject, options: Options) -> Explanation:
    is_counted = flags.profile and flags.profile.kind == "clang"
    if is_counted and not isinstance(subject, SourceFile):
        raise InputError("clang's profile fits sources; for IR, use one of perf's")
    explanation = explain(subject, replace(options, cpus=()), flags.function, with_listings=bool(flags.html))
    if options.cpus and isinstance(subject, SourceFile):
        subject.add_versions(explanation.functions, options)
    if is_counted and isinstance(subject, SourceFile):
        profiles.add_counts(explanation.functions, subject.counted_ir(flags.profile.path))
    return explanation


def _parser() -> argparse.ArgumentParser:
    parser = FlagParser("explain", "Say what is vectorized in C, C++ or IR, what is not, and why.")
    parser.usage = "lanewise explain FILE [flags]\n       lanewise explain -p BUILD [SOURCES AND FOLDERS] [flags]"
    parser.epilog = "Other flags are those of `lanewise cc` for C and C++ (-O2 by default), and of `opt` for IR."
    parser.add_argument("-p", dest="build", metavar="BUILD", help="the sources of BUILD/compile_commands.json")
    parser.add_argument("--profile", metavar="FILE", help="rank by time: perf.data, or clang's .profdata")
    parser.add_argument("--top", type=count, default=20, metavar="N", help="how many misses a ranked text shows")
    parser.add_argument("--function", action="append", default=[], metavar="NAME", help="only these; * is a wildcard")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--html", metavar="OUT", help="write a page in place of text")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    own, others, pending = [], [], iter(arguments)
    for argument in pending:
        name, has_value, _ = argument.lstrip("-").partition("=")
        if name in _OWN and argument.startswith("-"):
            own.append("-h" if name in ("h", "help") else "-" * min(len(name), 2) + argument.lstrip("-"))
            own += islice(pending, int(_OWN[name] and not has_value))
        else:
            others.append(argument)
    return own, others


def _file_among(arguments: list[str]) -> tuple[str, list[str]]:
    """A file of an unknown kind must come first."""
    found = [at for at, each in options_in(arguments) if is_source(each) or each == "-"]
    found = found or [at for at, each in enumerate(arguments[:1]) if not each.startswith("-")]
    if len(found) != 1:
        raise InputError(f"explain takes one C, C++ or IR file, and got {len(found)}; see `lanewise explain -help`")
    return arguments[found[0]], arguments[: found[0]] + arguments[found[0] + 1 :]


def _subject(path: str, arguments: list[str]) -> tuple[Subject, Options]:
    parser = FlagParser("explain", "")
    add_optimizer_flags(parser)
    names_language = any(each.startswith("-x") for each in arguments)
    if path == "-" and names_language:
        raise InputError("explain compiles a source more than once, so it needs a file; only IR can come from stdin")
    if path.endswith(_IR_SUFFIXES) or not (is_source(path) or names_language):
        add_target_flags(parser)
        options = options_from(parser.read(arguments))
        return IrFile(path, arguments, options), options
    add_source_flags(parser)
    ours, clangs = split_ours(arguments)
    return SourceFile(path, clangs), options_from(parser.read(ours))
