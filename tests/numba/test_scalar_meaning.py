"""Where LLVM would be free to give another result than stock Numba's scalar code, it is not let."""

import ctypes
import math
import os
import platform
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
from jitted import Pair, floats, has_vector
from numpy.lib.stride_tricks import as_strided

import lanewise
from lanewise.cost.targets.selection import target_named
from lanewise.drivers.numba.float_flags import with_flags_restored
from lanewise.drivers.numba.integers import define_results, unseal_conversions
from lanewise.ir.module import Module
from lanewise.llvm import exchange, jit
from lanewise.llvm.isolation import isolated

EXTREMES = [300.5, -5.5, -0.5, 70_000, 2.0**31, -(2.0**31), 3e9, 5e9, 2.0**63, 1e19, 3e19, -3e19, np.inf, np.nan]


@pytest.mark.parametrize(("source", "result"), [("f4", "u1"), ("f8", "i2"), ("f4", "u4"), ("f8", "u8")])
def test_floats_that_do_not_fit(source, result):
    def convert(values, out):
        for i in range(len(values)):
            for k in range(values.shape[1]):
                out[i, k] = values[i, k] / 1.5

    values = np.resize(np.array(EXTREMES, source) * 1.5, (70, 3))
    Pair(convert).agree(lambda: (values, np.zeros((70, 3), result)))


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize(
    ("op", "bits"), [("fptosi", 8), ("fptosi", 64), ("fptoui", 16), ("fptoui", 32), ("fptoui", 64)]
)
def test_a_conversion_folds_to_what_the_cpu_gives(cpu, op, bits):
    def expected(x):
        def signed(x, bits):
            return int(x) if abs(x) < 2.0 ** (bits - 1) else -(1 << bits - 1)

        if bits < 32 or op == "fptosi":
            return signed(x, max(bits, 32))
        if cpu == "x86-64-v4":
            return int(x) if -1 < x < 2.0**bits else -1
        return signed(x, 64) | (bits == 64) * (signed(x - 2.0**63, 64) & signed(x, 64) >> 63)

    for x in EXTREMES:
        constant = np.float64(x).tobytes()[::-1].hex()
        module = Module(
            exchange.canonical_text(
                f"define i{bits} @f() {{ %r = {op} double 0x{constant} to i{bits}  ret i{bits} %r }}"
            )
        )
        define_results(module, target_named("x86_64-linux-gnu", cpu))
        module = Module(exchange.canonical_text(str(module)))
        unseal_conversions(module)
        got = jit.Program(module.function_text("f")).function("f", ctypes.c_uint64)()
        assert (got - expected(x)) % (1 << bits) == 0, x


def test_shifts_by_the_full_width_and_sums_that_wrap():
    def mix(words, out):
        for i in range(len(words)):
            for k in range(out.shape[1]):
                square = words[i] * words[i] * (k + 1)
                out[i, k] = (words[i] << (32 * k)) + (words[i] >> (i + k)) + square // 4 + abs(square) % 7

    Pair(mix).agree(lambda: (np.arange(1, 101) * 0x1234567_89ABCDE, np.zeros((100, 3), np.int64)))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_guard_folds_no_math_call(dtype):
    def means(v, out):
        for i in range(len(v)):
            for k in range(v.shape[1]):
                out[i, k] = v[i, k] ** dtype(1 / v.shape[1]) + np.sin(dtype(k + 1) * dtype(7.83))

    Pair(means).agree(lambda: (floats(20_000, 2, dtype=dtype), floats(20_000, 2, dtype=dtype)))


def test_powers_that_numba_folds_are_folded():
    def result(njit):
        power = njit(lambda x, p: x**p)

        @njit
        def norm(x, p):
            total = 0.0
            for k in range(len(x)):
                total += x[k]
            return total**p

        @njit
        def roots(v, out):
            for i in range(len(v)):
                out[i, 0] = np.power(v[i, 0], 0.5)
                out[i, 1] = norm(v[i], 0.5)
                for k in range(1, 3):
                    out[i, 1 + k] = power(v[i, 1], 0.5 * k)

        roots(floats(20_000, 2), out := np.zeros((20_000, 4)))
        return out

    assert not (result(lanewise.njit) != result(numba.njit)).sum(axis=0).any()


@numba.njit
def stretched(head, length):
    return as_strided(head, (length,), (8,))


@numba.extending.intrinsic
def as_pointer(_, address):
    pointer = numba.types.CPointer(numba.float64)
    return pointer(address), lambda context, builder, _, args: builder.inttoptr(
        args[0], context.get_value_type(pointer)
    )


@numba.njit
def from_address(head, length):
    return numba.carray(as_pointer(head.ctypes.data), length)


@pytest.mark.parametrize("view", [stretched, from_address])
def test_views_that_reach_past_an_argument(view):
    def count(head, out):
        whole = view(head, len(out))
        for i in range(len(out)):
            out[i] = whole[i] + 1

    def arguments():
        memory = np.zeros(101)
        return memory[:1], memory[1:]

    Pair(count).agree(arguments, stays_in_arrays=False)


def test_functions_that_call_each_other_go_as_deep():
    @lanewise.njit
    def descend(depth):
        if depth == 0:
            return 0
        counts = np.empty(256, np.int64)
        for i in range(256):
            counts[i] = i ^ depth
        return counts[relay(depth) & 255]

    @lanewise.njit
    def relay(depth):
        return descend(depth - 1)

    def run():
        results = []
        threading.stack_size(1 << 20)
        thread = threading.Thread(target=lambda: results.append(descend(1000)))
        thread.start()
        thread.join()
        return results

    descend(1)
    assert len(isolated(run)[0]) == 1


def test_an_inner_loop_that_is_left_from_one_arm_ends():
    def run(samples, code, k, out):
        for i in range(len(samples)):
            x, pc = samples[i], 0
            while True:
                if code[pc] > 0:
                    if x > 50:
                        x = x * k[pc] + np.sqrt(x)
                elif k[pc] < 0:
                    break
                pc += 1
            out[i] = x

    Pair(run).agree(lambda: (floats(200), np.array([1, 0, 1, 0] * 5), np.array([2.0, 1, 3, -1] * 5), floats(200)))


def test_lanes_ahead_of_an_exception_do_not_run_for_ever():
    def halve(values, limit, out):
        for i in range(len(values)):
            x = values[i]
            for _ in range(limit):
                if x < 1:
                    break
                x = math.sqrt(x) * 0.5
            out[i] = 1 / x

    def arguments():
        values = floats(100)
        values[1:3] = 0, np.inf
        return values, 1 << 60, floats(100)

    assert "ZeroDivisionError" in Pair(halve).agree(arguments)


def ratios(a, b, out):
    for i in range(len(a)):
        for k in range(3):
            out[i, k] = a[i, k] / b[i, k] if b[i, k] != 0 else 0.0


@pytest.fixture(scope="module")
def guarded():
    function = lanewise.njit(ratios)
    function(*np.ones((3, 64, 3)))
    assert has_vector(function, "fdiv")
    return function


def test_a_ufunc_gets_numbas_flags(guarded):
    ufunc = numba.guvectorize("f8[:,::1], f8[:,::1], f8[:,::1]", "(n,k),(n,k)->(n,k)")(
        lambda a, b, out: guarded(a, b, out)
    )
    with np.errstate(all="raise"):
        ufunc(*np.zeros((2, 64, 3)))
        with pytest.raises(FloatingPointError, match="invalid"):
            ufunc(*np.full((2, 64, 3), np.inf))


def test_idle_lanes_raise_no_flag_by_way_of_python(guarded):
    with np.errstate(all="raise"):
        np.frompyfunc(lambda _: guarded(*np.zeros((3, 64, 3))), 1, 1)([0])


def test_lanes_that_only_pad_a_vector_raise_no_flag():
    @lanewise.njit(error_model="numpy")
    def divide(a, b, out):
        for i in range(1, len(a)):
            for k in range(2):
                out[i, k] = a[i, k] / (b[k] + out[i - 1, k])

    arguments = np.ones((64, 2), np.float32), np.ones(2, np.float32), np.ones((64, 2), np.float32)
    divide(*arguments)
    text = divide.inspect_llvm(divide.signatures[0])
    assert "fdiv <2 x float>" in text and "restore_flags" in text
    with np.errstate(all="raise"):
        np.frompyfunc(lambda _: divide(*arguments), 1, 1)([0])


def test_the_magnitude_of_a_difference_that_wraps_is_numpys():
    @lanewise.njit
    def distances(a, out):
        for i in range(len(a)):
            out[i] = abs(1 - a[i])

    a, out = np.full(33, -(2**63)), np.zeros(33, np.int64)
    distances(a, out)
    assert out.tolist() == abs(1 - a).tolist()


SHIFTS = """
import lanewise, numpy as np

@lanewise.njit
def bits(a, out):
    for i in range(len(a)):
        out[i, 0] = np.int32(1) << np.int32(a[i, 0] & 31)

arguments = np.full((64, 2), 31, np.int32), np.zeros((64, 2), np.int32)
bits(*arguments)
assert "cvttps2dq" in bits.inspect_asm(bits.signatures[0])
with np.errstate(all="raise"):
    np.frompyfunc(lambda _: bits(*arguments), 1, 1)([0])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_shifts_by_way_of_floats_raise_no_flag():
    script = "from lanewise.fuzz.source.numba_runs import set_options; set_options(slp_threshold=-60)" + SHIFTS
    subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""},
        check=True,
    )


def test_the_flags_are_restored_on_aarch64_too():
    module = Module(exchange.canonical_text("define void @f() { ret void }"))
    assembly = jit.assembly(with_flags_restored(module, "f", "f.stock", "aarch64"), "aarch64-linux-gnu", "", "")
    assert "msr\tFPSR" in assembly
