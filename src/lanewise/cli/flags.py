"""The optimizer's flags, spelt as LLVM's tools spell theirs. `opt` takes them as they are, `cc` after `-flanewise`."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import astuple, fields
from typing import NoReturn

from lanewise.errors import InputError
from lanewise.options import LEVELS, Options, pass_names
from lanewise.report.records import Report


class FlagParser(argparse.ArgumentParser):
    """One dash or two; `=` or a space before a value; `=true` or `=false` after a switch."""

    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"lanewise {command}", description=description, allow_abbrev=False, add_help=False)
        self.add_argument("-h", "-help", action="help", help="show this text")
        self._takes_value: dict[str, bool] = {}

    def value(
        self, flag: str, field: str, read: Callable[[str], object], metavar: str, help: str, default: object = None
    ) -> None:
        self._takes_value[flag] = True
        self.add_argument(flag, dest=field, type=read, metavar=metavar, help=help, default=default)

    def switch(self, flag: str, field: str, help: str, sets: bool = True) -> None:
        def boolean(text: str) -> bool:
            return sets == bool(("false", "true", "0", "1").index(text.lower()) % 2)

        self._takes_value[flag] = False
        self.add_argument(flag, dest=field, type=boolean, nargs="?", metavar="=BOOL", help=help)

    def read(self, arguments: list[str]) -> argparse.Namespace:
        """A flag that was not given is None."""
        joined, pending = [], iter(arguments)
        for argument in pending:
            flag = argument[1:] if argument.startswith("--") and len(argument) > 2 else argument
            name, has_value, _ = flag.partition("=")
            if name in self._takes_value and not has_value:
                value = next(pending, None) if self._takes_value[name] else "true"
                flag = flag if value is None else f"{flag}={value}"
            elif name not in (*self._takes_value, "-", "--", "-h", "-help", "-version") and name.startswith("-"):
                self.error(f"unknown flag '{argument}'")
            joined.append(flag)
        return self.parse_args(joined)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog.replace('lanewise cc', 'lanewise opt')} -help`")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def add_target_flags(parser: FlagParser) -> None:
    parser.value("-mtriple", "triple", str, "TRIPLE", "replace the module's triple")
    parser.value("-mcpu", "cpu", str, "CPU", "the CPU of functions that name none, or `native`")
    parser.value("-mattr", "features", str, "+A,-B", "features to turn on and off")


def add_optimizer_flags(parser: FlagParser) -> None:
    """A flag whose field is one of `Options` sets it; `show_report` reads the others."""
    parser.value("-passes", "passes", pass_names, "A,B", "run these passes in place of the default pipeline")
    parser.value("-slp-threshold", "slp_threshold", int, "N", "vectorize only where the gain exceeds N")
    parser.value("-slp-max-reg-size", "slp_max_reg_size", count, "BITS", "the widest vector to form")
    parser.value("-slp-max-vf", "slp_max_vf", count, "LANES", "the most lanes in a vector; 0 is no limit")
    parser.switch("-slp-vectorize-hor", "slp_vectorize_hor", "vectorize horizontal reductions (on by default)")
    parser.switch("-disable-vector-combine", "vector_combine", "turn vector-combine off", sets=False)
    parser.switch(
        "-disable-binop-extract-shuffle", "binop_extract_shuffle", "never turn an extract into a shuffle", sets=False
    )
    parser.switch("-no-verify", "verify", "do not check rewrites", sets=False)
    parser.switch("-require-proof", "require_proof", "drop each change that is not proved (on by default)")
    parser.value("-opt-bisect-limit", "bisect_limit", int, "N", "apply and list the first N rewrites; -1 is all")
    parser.switch("-print-after-all", "snapshots", "print each function after each pass, on stderr")
    parser.switch("-stats", "stats", "count the rewrites and the proofs, on stderr")


def add_source_flags(parser: FlagParser) -> None:
    """Those that only C and C++ have."""
    parser.value("-cpus", "cpus", levels, "A,B", "add versions of the functions that gain, for these levels of x86-64")


def levels(text: str) -> tuple[str, ...]:
    named = {each.strip() for each in text.split(",")} - {"", "x86-64"}
    for each in sorted(named - {*LEVELS}):
        raise argparse.ArgumentTypeError(f"'{each}' is none of {', '.join(LEVELS)}")
    return tuple(sorted(named))


def options_from(flags: argparse.Namespace) -> Options:
    given = {each.name: getattr(flags, each.name, None) for each in fields(Options)}
    options = Options(**{name: value for name, value in given.items() if value is not None})
    if given["require_proof"] and not options.verify:
        raise InputError("--require-proof needs the checker, which --no-verify turns off")
    return options


def show_report(report: Report, flags: argparse.Namespace) -> None:
    for warning in report.warnings:
        print(f"lanewise: warning: {warning}", file=sys.stderr)
    for function, pass_name, text in (astuple(each) for each in report.snapshots if each.pass_name):
        print(f"; *** IR Dump After {pass_name} on {function} ***\n{text}", file=sys.stderr)
    for remark in report.remarks if flags.bisect_limit is not None else ():
        if remark.number:
            what = f"({remark.number}) {remark.pass_name} {remark.kind} on {remark.function}"
            print(f"BISECT: running rewrite {what}", file=sys.stderr)
    if flags.stats:
        width = max((len(pass_name) for pass_name, _ in report.statistics), default=0)
        for (pass_name, counter), total in sorted(report.statistics.items()):
            print(f"{total:7} {pass_name:{width}} - {counter}", file=sys.stderr)
