"""`lanewise explain`: what was vectorized in one file, what was not, and why."""

import argparse
import json
import sys
from itertools import islice

from lanewise.cli.flags import FlagParser, add_optimizer_flags, add_target_flags, options_from
from lanewise.cli.progress import with_progress
from lanewise.drivers.clang.arguments import expand_response_files, is_source, options_in, split_ours
from lanewise.drivers.explain.advice import Subject
from lanewise.drivers.explain.explanation import explain
from lanewise.drivers.explain.modules import IrFile
from lanewise.drivers.explain.sources import SourceFile
from lanewise.drivers.files import PAGE, check_output, write_output
from lanewise.errors import InputError
from lanewise.options import Options

_IR_SUFFIXES = (".ll", ".bc")
_OWN = {"function": True, "html": True, "json": False, "h": False, "help": False}  # whether each takes a value


def run(arguments: list[str]) -> int:
    own, others = _split(expand_response_files(arguments))
    flags = _parser().parse_args(own)
    path, others = _file_among(others)
    if flags.html:
        check_output("--html", flags.html, PAGE, [path])
    if flags.html == "-" and flags.json:
        raise InputError("--html - and --json would both write to stdout")
    subject, options = _subject(path, others)
    with with_progress(options, subject.name) as watched:
        explanation = explain(subject, watched, flags.function, with_listings=bool(flags.html))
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

        show(explanation)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = FlagParser("explain", "Say what is vectorized in a C, C++ or IR file, what is not, and why.")
    parser.usage = "lanewise explain FILE [flags]"
    parser.epilog = "Other flags are those of `lanewise cc` for C and C++ (-O2 by default), and of `opt` for IR."
    parser.add_argument("--function", action="append", default=[], metavar="NAME", help="only these; * is a wildcard")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--html", metavar="OUT", help="write a page in place of text")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    own, others, pending = [], [], iter(arguments)
    for argument in pending:
        name, has_value, _ = argument.lstrip("-").partition("=")
        if name in _OWN and argument.startswith("-"):
            own.append("-h" if name in ("h", "help") else f"--{argument.lstrip('-')}")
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
    ours, clangs = split_ours(arguments)
    return SourceFile(path, clangs), options_from(parser.read(ours))
