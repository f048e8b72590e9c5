"""Optimizes one module of IR: what `lanewise opt` and `lanewise.optimize` share."""

from dataclasses import replace

from lanewise.errors import InputError, InternalError
from lanewise.ir.module import Module
from lanewise.llvm import exchange, machines
from lanewise.optimizer import run_pipeline
from lanewise.options import Options
from lanewise.report.records import Report

# Whose CPUs and features a module with no triple may name.
_USUAL_TRIPLES = ("x86_64", "aarch64", "amdgcn", "nvptx64")


def optimize_source(
    source: str | bytes, name: str, options: Options, functions: list[str] | None = None
) -> tuple[str, Report]:
    """The optimized canonical text of a user's text or bitcode."""
    if options.triple and not machines.names_architecture(options.triple):
        raise InputError(f"unknown architecture in the triple '{options.triple}'")
    module = Module(exchange.read(source, name, options.triple))
    options, warnings = with_known_machine(options, module.triple)
    report = run_pipeline(module, options, functions)
    report.warnings[:0] = warnings
    return verified_text(module, options, report), report


def verified_text(module: Module, options: Options, report: Report) -> str:
    """The canonical text of `module`. A function that LLVM rejects is put back as it came."""
    if not module.changed:
        return module.text
    try:
        return exchange.read(str(module), "the output")
    except InputError as error:
        if options.strict:
            raise InternalError(f"LLVM rejects {error}") from None
    for name in module.changed:
        try:
            exchange.read(module.with_only(name), "the output")
        except InputError as error:
            module.restore(name)
            report.remarks[:] = [each for each in report.remarks if each.function != name]
            report.warnings.append(f"@{name} is left as it came, after an internal error: LLVM rejects {error}")
    return exchange.read(str(module), "the output")


def with_known_machine(options: Options, triple: str) -> tuple[Options, list[str]]:
    """`options` with `native` spelt out, and with the features that LLVM knows, signed and in lower case."""
    cpu, host_features = machines.host_cpu() if options.cpu == "native" else (options.cpu, "")
    spelt = (each.strip().lower() for each in options.features.split(","))
    features = [each if each[0] in "+-" else "+" + each for each in spelt if each]
    unknown: set[str] = set()
    if cpu or features:
        triples = (triple,) if machines.data_layout(triple) else _USUAL_TRIPLES
        unknown = {cpu, *features}
        for each in triples:
            unknown = unknown and unknown.intersection(machines.unrecognized(each, cpu, ",".join(features)))
    if cpu in unknown:
        raise InputError(f"unknown CPU '{cpu}'" + (f" for {triple}" if triple else ""))
    known = ",".join(each for each in (host_features, *features) if each and each not in unknown)
    warnings = [f"unknown feature '{each}' is ignored" for each in features if each in unknown]
    return replace(options, cpu=cpu, features=known), warnings
