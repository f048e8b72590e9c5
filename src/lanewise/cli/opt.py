"""`lanewise opt`: one module in, one module out."""

import sys

from lanewise import __version__
from lanewise.cli.flags import FlagParser, add_optimizer_flags, add_target_flags, options_from, show_report
from lanewise.cli.progress import with_progress
from lanewise.cli.remarks import add_remark_flags, keeping_remarks, show_remarks
from lanewise.drivers.files import MODULE, REMARKS, check_output, read_module, write_output
from lanewise.drivers.opt import optimize_source
from lanewise.errors import InputError
from lanewise.llvm import exchange


def run(arguments: list[str]) -> int:
    flags = _parser().read(arguments)
    options = keeping_remarks(options_from(flags), flags)
    if flags.output == "-" and sys.stdout.isatty() and not (flags.text or flags.disable_output):
        raise InputError("bitcode would garble the terminal; add -S for text, or -o FILE")
    outputs = [] if flags.disable_output else [flags.output]
    for output in outputs:  # it may be the input, as with LLVM's opt
        check_output("-o", output, MODULE)
    if flags.record:
        check_output("-pass-remarks-output", flags.record, REMARKS, [flags.input, *outputs])
    source, name = read_module(flags.input)
    with with_progress(options, name) as watched:
        text, report = optimize_source(source, name, watched)
    show_report(report, flags)
    show_remarks(report, flags)
    if not flags.disable_output:
        write_output(flags.output, text.encode() if flags.text else exchange.bitcode(text))
    return 0


def _parser() -> FlagParser:
    parser = FlagParser("opt", "Vectorize a module of LLVM IR.")
    parser.add_argument("-version", action="version", version=f"lanewise {__version__}")
    parser.add_argument("input", nargs="?", default="-", help="text or bitcode; stdin by default")
    parser.value("-o", "output", str, "FILE", "where to write; stdout by default", default="-")
    parser.switch("-S", "text", "write text in place of bitcode")
    parser.switch("-disable-output", "disable_output", "write no module")
    add_target_flags(parser)
    add_optimizer_flags(parser)
    add_remark_flags(parser)
    return parser
