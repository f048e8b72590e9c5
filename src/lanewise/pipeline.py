"""The passes, in one table, and the loop that runs them over a module."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from lanewise.analysis.prefilter import is_hopeless
from lanewise.cost.targets.selection import target_for
from lanewise.errors import InputError, InternalError
from lanewise.ir.module import Module
from lanewise.ir.printer import print_function
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.types import holds_vector
from lanewise.options import Options
from lanewise.report.records import Remark, Report, Snapshot
from lanewise.session import Session

_LEGAL_WIDTH = "min-legal-vector-width"


class Pass(NamedTuple):
    name: str
    module: str  # its `run(session)` is the pass; imported on first use, to keep start-up short

    def load(self) -> Callable[[Session], None]:
        run: Callable[[Session], None] = import_module(f"lanewise.{self.module}").run
        return run


PASSES = {
    each.name: each
    for each in (
        Pass("specialize-arrays", "transform.arrays.specialization"),
        Pass("scratch-arrays", "transform.arrays.scratch_arrays"),
        Pass("request-unrolling", "transform.unrolling"),
        Pass("iteration-lanes", "loop.vectorizer"),
        Pass("carried-loads", "transform.forwarding.carried_loads"),
        Pass("reloads", "transform.forwarding.reloads"),
        Pass("exit-blocks", "transform.exit_blocks"),
        Pass("branches-to-selects", "transform.if_conversion.conversion"),
        Pass("short-vectors", "transform.short_vectors"),
        Pass("version-blocks", "transform.versioning.blocks"),
        Pass("slp-vectorizer", "slp.vectorizer"),
        Pass("vector-combine", "combine.vector_combine"),
        Pass("lane-order", "combine.lane_order"),
        Pass("demanded-elements", "combine.demanded_elements"),
        Pass("nary-reassociate", "scalar.nary_reassociate"),
        Pass("sign-flips", "combine.sign_flips"),
        Pass("tidy", "scalar.tidy"),
    )
}
DEFAULT_PIPELINE: tuple[str, ...] = (
    "iteration-lanes",  # first: it weighs itself against SLP, and needs scalar loops
    "carried-loads",
    "exit-blocks",
    "branches-to-selects",
    "reloads",
    "short-vectors",
    "version-blocks",
    "slp-vectorizer",
    "vector-combine",
    "lane-order",
    "demanded-elements",  # the folds above leave lanes that nothing reads
    "nary-reassociate",  # after the vectorizer, which needs lanes of like shape
    "sign-flips",
    "tidy",
)


def run_pipeline(module: Module, options: Options, functions: list[str] | None = None) -> Report:
    """Optimize `functions`, by default all those of `module`, in place."""
    names = DEFAULT_PIPELINE if options.passes is None else options.passes
    for name in names:
        if name not in PASSES:
            raise InputError(f"unknown pass '{name}'; the passes are {', '.join(PASSES)}")
    report, numbered = Report(), 0
    functions = functions or module.function_names
    for position, name in enumerate(functions, 1):
        if options.progress:
            options.progress(f"function {position} of {len(functions)}, @{name}")
        try:
            numbered = _optimize_function(module, name, [PASSES[each] for each in names], options, report, numbered)
        except UnsupportedSyntax as error:
            report.remarks.append(Remark(f"left as it is: it holds {error}", "unsupported", function=name))
        except InputError:
            raise
        except Exception as error:
            if options.strict:
                raise InternalError(f"in @{name}: {error}") from error
            report.warnings.append(f"@{name} is left as it came, after an internal error: {error!r}")
    if options.explain:
        from lanewise.report.positions import locate_remarks  # an ordinary build is spared the import

        locate_remarks(report, module.metadata)
    return report


def _optimize_function(
    module: Module, name: str, passes: list[Pass], options: Options, report: Report, numbered: int
) -> int:
    if "optnone" in module.function_attributes(name):
        return numbered
    if options.passes is None and not options.explain and is_hopeless(module.function_text(name)):
        return numbered
    function = module.parse(name)
    session = Session(function, target_for(function, options), options, report, numbered)
    if options.snapshots:
        report.snapshots.append(Snapshot(name, "", print_function(function)))
    for each in passes:
        session.pass_name = each.name
        each.load()(session)
        if options.snapshots:
            report.snapshots.append(Snapshot(name, each.name, print_function(function)))
    if session.committed:
        _keep_preferred_width(session)
        module.replace(function)
    session.finish()
    return session.numbered


def _keep_preferred_width(session: Session) -> None:
    """Have the back end split over-wide vectors, as they were priced. One 512-bit instruction can lower the clock.

    clang sets this attribute itself. It also decides in which registers vectors are passed, so a function that came
    with any vector, even inside a struct, does not get it.
    """
    function, target = session.function, session.target
    if "avx512f" in target.features and 0 < target.vector_bits < 512 and _LEGAL_WIDTH not in function.attributes:
        original = function.module.parse(function.name)
        values = [*original.arguments, *(each for it in original.instructions() for each in (it, *it.operands))]
        if not holds_vector(original.return_type) and not any(holds_vector(each.type) for each in values):
            function.added_attributes[_LEGAL_WIDTH] = str(target.vector_bits)
