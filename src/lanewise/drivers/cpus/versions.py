"""Copies each suitable function for each level, and once all are optimized, keeps the copies that gain enough."""

import re
from contextlib import suppress

from lanewise.analysis.prefilter import is_hopeless
from lanewise.cost.targets.selection import target_for
from lanewise.drivers.clang.jobs import Job
from lanewise.drivers.clang.stages import is_instrumented
from lanewise.drivers.cpus.copies import copy_for, unfuse, version_name
from lanewise.drivers.cpus.dispatch import calling, is_bound_here, level_finder, with_dispatch
from lanewise.drivers.cpus.suitability import is_worth_a_try, obstacle
from lanewise.ir.module import Module
from lanewise.ir.syntax import UnsupportedSyntax
from lanewise.optimizer import run_pipeline
from lanewise.options import LEVELS, Options
from lanewise.report.records import CpuVersion, Report, Time

_SUMMARY = re.compile(r"^\^\d+ = .*\n", re.M)  # LLVM reads no function after it, and stage 2 writes a new one
_MARKS = dict(zip(LEVELS, ("sse4.2", "avx2", "avx512vl")))  # a baseline with this feature has no use for the level


def _refusal(job: Job) -> str:
    """Why a whole source gets no versions; empty if it may."""
    triple = job.value("-triple")
    if not triple.startswith("x86_64-") or any(each in triple for each in ("apple", "windows", "x32")):
        return f"they are for x86-64 with ELF objects, not {triple}"
    return "instrumented code must stay as it is" if is_instrumented(job) else ""


def optimize_with_versions(text: str, job: Job, options: Options) -> tuple[Module, str, Report]:
    """Returns the module with every copy, the text to compile, and the report, whose `versions` say what was kept."""
    module = Module(_SUMMARY.sub("", text))
    refused, copies = dict[str, str](), dict[str, dict[str, str]]()
    names = [each for each in module.function_names if not is_hopeless(module.function_text(each))]
    if why := _refusal(job) or "it has its versions already" * bool(module.global_text("@lanewise.cpu_level")):
        names, refused[""] = [], why
    for name in names:
        with suppress(UnsupportedSyntax):
            function = module.parse(name)
            levels = [each for each in options.cpus if _MARKS[each] not in target_for(function, options).features]
            if levels and is_worth_a_try(function):
                if why := obstacle(function, job):
                    refused[name] = why
                else:
                    copies[name] = {level: copy_for(module, name, level) for level in levels}
                    if unfuse(function):  # so that it is estimated as its copies are
                        module.replace(function)
    module = Module("\n".join([str(module), *(copy for each in copies.values() for copy in each.values()), ""]))
    report = run_pipeline(module, options)
    report.versions = [version for name, levels in copies.items() for version in _kept(module, report, name, [*levels])]
    report.unversioned = refused
    dropped = {version_name(name, level) for name, levels in copies.items() for level in levels}
    dropped -= {each.symbol for each in report.versions}
    report.forget(dropped)
    return module, _joined(module, report.versions, dropped, is_hosted="-ffreestanding" not in job.arguments), report


def _kept(module: Module, report: Report, name: str, levels: list[str]) -> list[CpuVersion]:
    """Each has to beat the one below it."""
    from lanewise.choose import version_wins  # as the passes, it is imported only where there is work

    kept, best = list[CpuVersion](), report.times.get(name)
    for level in levels:
        symbol = version_name(name, level)
        text, time = module.function_text(symbol), report.times.get(symbol)
        picks_a_zero = "reduce.fmin" in text or "reduce.fmax" in text  # whose sign may depend on the width
        if not best or not time or picks_a_zero:
            continue
        scale = min(report.times[name].scalar / time.scalar, 1.0)  # a level's table has the longest chains of any CPU
        if version_wins(time := Time(*(scale * each for each in time)), best, text.count("\n")):
            kept.append(CpuVersion(name, level, symbol, report.times[name].total / time.total))
            best = time
    return kept


def _joined(module: Module, versions: list[CpuVersion], dropped: set[str], is_hosted: bool) -> str:
    by_function: dict[str, dict[int, str]] = {}
    for each in versions:
        by_function.setdefault(each.function, {})[int(each.level[-1])] = each.symbol
    bound = {name: own for name, own in by_function.items() if is_bound_here(module, name)}
    texts = dict.fromkeys(dropped, "") | {name: with_dispatch(module, name, own) for name, own in by_function.items()}
    for level in {int(each.level[-1]) for each in versions}:
        best = {name: own[max(it for it in own if it <= level)] for name, own in bound.items() if min(own) <= level}
        texts |= {
            own[level]: calling(module.function_text(own[level]), best) for own in by_function.values() if level in own
        }
    return module.with_texts(texts) + level_finder(module, is_hosted) * bool(versions)
