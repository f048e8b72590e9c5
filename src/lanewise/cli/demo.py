"""`lanewise demo`: vectorize a bundled kernel for this machine, run both versions, compare them and time them."""

import ctypes
import random
import timeit
from array import array
from collections.abc import Callable
from functools import partial
from importlib.resources import files

from lanewise.cli.flags import FlagParser
from lanewise.drivers.opt import optimize_source
from lanewise.errors import InternalError
from lanewise.llvm import machines
from lanewise.llvm.jit import Program
from lanewise.options import Options

KERNEL = "concatenate"
MATRICES = 128  # three arrays of them fit in the first-level cache
CALLS, SAMPLES = 200, 50


def run(arguments: list[str]) -> int:
    FlagParser("demo", "Vectorize a bundled kernel, check it and time it.").read(arguments)
    scalar = (files("lanewise") / "examples" / f"{KERNEL}.ll").read_text()
    options = Options(triple=machines.host_triple(), cpu="native", strict=True)
    vector, report = optimize_source(scalar, f"{KERNEL}.ll", options)
    rewrites = [each for each in report.remarks if not each.cause]
    proved = sum(each.proof == "proved" for each in rewrites)
    print(f"Kernel    {KERNEL}.c, products of 4x4 matrices, for {machines.host_cpu()[0]}")
    for rewrite in rewrites:
        print(f"Rewrite   {rewrite.pass_name}: {rewrite.message}")
    print(f"Proof     {proved} of {len(rewrites)} rewrites proved right for all inputs, as they were made")

    (scalar_call, expected), (vector_call, found) = _loaded(scalar), _loaded(vector)
    samples = [[timeit.timeit(call, number=CALLS) for call in (scalar_call, vector_call)] for _ in range(SAMPLES)]
    if expected.tobytes() != found.tobytes():
        raise InternalError(f"the two versions of {KERNEL} give different results")
    before, after = (min(each) / CALLS / MATRICES * 1e9 for each in zip(*samples))
    print(f"Results   all {len(found)} floats agree, bit for bit")
    print(f"Time      {before:.2f} ns a product as scalar code, {after:.2f} ns vectorized")
    print(f"Speedup   {before / after:.2f}x")
    return 0


def _loaded(ir: str) -> tuple[Callable[[], object], "array[float]"]:
    """A call of the compiled kernel on seeded inputs, and the array that it fills."""
    rng = random.Random(0)
    arrays = [array("f", (rng.uniform(-1, 1) for _ in range(16 * MATRICES))) for _ in range(3)]
    pointers = [ctypes.byref(ctypes.c_float.from_buffer(each)) for each in arrays]
    kernel = Program(ir).function(KERNEL, None, *[ctypes.c_void_p] * 3, ctypes.c_int64)
    return partial(kernel, *pointers, MATRICES), arrays[0]
