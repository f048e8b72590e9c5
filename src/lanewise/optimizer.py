"""Runs the passes over each function of a module."""

from collections.abc import Callable
from itertools import count

from lanewise.analysis.prefilter import is_hopeless
from lanewise.cost.estimate import function_time
from lanewise.cost.targets.selection import target_for
from lanewise.errors import InputError, InternalError
from lanewise.ir.module import Module
from lanewise.ir.printer import name_values, print_function
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.ir.types import holds_vector
from lanewise.options import Options
from lanewise.report.records import Remark, Report, Snapshot, Time
from lanewise.session import Session

_LEGAL_WIDTH = "min-legal-vector-width"


def run_pipeline(module: Module, options: Options, functions: list[str] | None = None) -> Report:
    """Optimize `functions`, by default all those of `module`, in place."""
    if options.passes is not None:
        _passes(options)
    report, numbered = Report(), 0
    functions = functions or module.function_names
    for position, name in enumerate(functions, 1):
        if options.progress:
            options.progress(f"function {position} of {len(functions)}, @{name}")
        try:
            numbered = _optimize_function(module, name, options, report, numbered)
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


def _passes(options: Options) -> list[tuple[str, Callable[[Session], None]]]:
    from lanewise.pipeline import passes_named  # a module with nothing to vectorize is spared the import

    return passes_named(options.passes)


def _optimize_function(module: Module, name: str, options: Options, report: Report, numbered: int) -> int:
    if "optnone" in module.function_attributes(name):
        return numbered
    if options.passes is None and not options.explain and is_hopeless(module.function_text(name)):
        return numbered
    function = module.parse(name)
    session = Session(function, target_for(function, options), options, report, numbered)
    numbers, before = count(), function_time(session.frequencies, session.target) if options.cpus else None

    def snapshot() -> None:
        if options.snapshots and options.explain:
            name_values(session.function, numbers)
        if options.snapshots:
            report.snapshots.append(Snapshot(name, session.pass_name, print_function(session.function)))

    snapshot()
    for session.pass_name, run in _passes(options):
        run(session)
        snapshot()
    if session.committed:
        _keep_preferred_width(session)
        _keep_from_sse4a(session)
        module.replace(session.function)
    if before:
        savings = [each.saving[:2] for each in session.committed if each.saving]
        total, in_loops = (max(whole - sum(parts), whole / 100) for whole, *parts in zip(before, *savings))
        report.times[name] = Time(total, in_loops, before[0])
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


def _keep_from_sse4a(session: Session) -> None:
    """The back end may shuffle narrow lanes by `insertq`, which has no VEX form and stalls among 256-bit code."""
    function, features = session.function, session.target.features
    if features >= {"sse4a", "avx"} and not any(
        it.callee.startswith("llvm.x86.sse4a") for it in function.instructions()
    ):
        if any(it.type.count > 1 and it.type.scalar.bits in (8, 16) for it in function.instructions()):
            own = function.attributes.get("target-features") or session.options.features
            function.added_attributes["target-features"] = f"{own},-sse4a".lstrip(",")
