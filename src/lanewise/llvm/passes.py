"""LLVM's ordinary passes, for a JIT that owns its modules. Its SLP vectorizer is never among them."""

from typing import Any

import llvmlite.binding as binding


def parse_shared(text: str) -> Any:
    """A module in LLVM's global context, where it can be linked with a JIT's own."""
    module = binding.parse_assembly(text)
    module.verify()
    return module


def inline_and_simplify(module: Any, machine: Any) -> None:
    """-O2 without unrolling or vectorizing, so that loops keep the shape that they were written in."""
    builder = _builder(machine, 2, unroll=False)
    manager = builder.getModulePassManager()
    manager.add_refprune_pass()
    manager.run(module, builder)


def simplify(function: Any, machine: Any, level: int = 2) -> None:
    """The scalar half of -O2: folding, full unrolling, scalar replacement, redundant loads, invariant code."""
    builder = _builder(machine, level)
    builder.getFunctionPassManager().run(function, builder)


def finish(module: Any, machine: Any, vectorize_loops: bool) -> None:
    """-O3."""
    builder = _builder(machine, 3, vectorize_loops=vectorize_loops)
    builder.getModulePassManager().run(module, builder)


def _builder(machine: Any, level: int, unroll: bool = True, vectorize_loops: bool = False) -> Any:
    tuning = binding.create_pipeline_tuning_options(level)
    tuning.speed_level, tuning.loop_unrolling = level, unroll
    tuning.loop_vectorization = tuning.loop_interleaving = vectorize_loops
    tuning.slp_vectorization = False
    return binding.create_pass_builder(machine, tuning)
