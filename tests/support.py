"""What the tests share: optimize IR, match the result, and run it beside the original.

    result = optimize(ir, passes="slp-vectorizer")       # .text, .report, .statistics, .changed
    filecheck(result.text, "CHECK: fadd <4 x float>")
    assert_same_behaviour(ir, result.text)

`check(ir, passes=...)` does all three, with the CHECK lines that stand in `ir`'s comments.
"""

import ctypes
import io
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser, pattern_for_opts

from lanewise.drivers.opt import optimize_source
from lanewise.ir.module import Module
from lanewise.ir.types import DOUBLE, FLOAT, HALF, VOID, ArrayType, FloatType, PointerType, StructType
from lanewise.llvm import exchange
from lanewise.llvm.isolation import Crash, isolated
from lanewise.llvm.jit import Program
from lanewise.options import Options
from lanewise.report.records import Report

X86, AARCH64 = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
BUFFER_BYTES = 8192  # each pointer argument points at the middle of a buffer of this size
_SLOT_BYTES = 1024
_FLOAT_FORMATS = {HALF: "e", FLOAT: "f", DOUBLE: "d"}


@dataclass
class Optimized:
    text: str
    report: Report

    @property
    def statistics(self):
        return self.report.statistics

    @property
    def changed(self):
        return any(not remark.cause for remark in self.report.remarks)


def optimize(ir, passes=None, *, triple=None, cpu=None, **options):
    """Run passes ("a,b"; None is the default pipeline) strictly. IR that names no triple is for x86-64-v3."""
    if triple is None:
        triple = "" if "target triple" in ir else X86
    if cpu is None:
        cpu = "x86-64-v3" if triple.startswith("x86_64") else ""
    if isinstance(passes, str):
        passes = tuple(filter(None, passes.split(",")))
    settings = Options(passes=passes, triple=triple, cpu=cpu, **{"strict": True, **options})
    return Optimized(*optimize_source(ir, "<test>", settings))


def filecheck(text, checks, prefix="CHECK"):
    """Assert that `text` matches the FileCheck directives in `checks`."""
    options = parse_argv_options(["filecheck", "checks", "--check-prefixes", prefix])
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        parser = Parser(options, io.StringIO(checks), *pattern_for_opts(options))
        status = Matcher(options, FInput("output", text), parser).run()
    assert status == 0, f"{said.getvalue()}\nin:\n{text}"


def check(ir, passes=None, *, prefix="CHECK", run=True, **options):
    """Optimize `ir`, match its own CHECK lines, and run both. `run` is False, or keywords for the run."""
    result = optimize(ir, passes, **options)
    filecheck(result.text, ir, prefix)
    if run is not False:
        assert_same_behaviour(ir, result.text, **({} if run is True else run))
    return result


def assert_same_behaviour(before, after, function=None, *, arguments=None, overlap=False, fill=None, seeds=4):
    """Run `function` (by default, each one) of both modules on this machine; compare results and memory bit for bit.

    arguments  {name or position: value}. Otherwise integers named n, count or len are 0 to 40, and the rest random.
    overlap    point all pointer arguments into one buffer, a few elements apart.
    fill       what buffers and arguments hold: "f32", "f64", "bytes", or "small" (32-bit integers from 1 to 100).
               By default, the float type that the function loads, else bytes. Floats are finite.
    """
    module = Module(exchange.canonical_text(before))
    for name in [function] if function else module.function_names:
        parsed = module.parse(name)
        cases = [_case(parsed, random.Random(seed), arguments or {}, overlap, fill) for seed in range(seeds)]
        expected, found = (_outcomes(ir, parsed, cases) for ir in (before, after))
        for seed, (wanted, got) in enumerate(zip(expected, found)):
            for what in wanted:
                if wanted[what] != got[what]:
                    at = next(index for index, pair in enumerate(zip(wanted[what], got[what])) if len(set(pair)) > 1)
                    shown = " became ".join(each[what][at & ~3 :][:16].hex(" ", 4) for each in (wanted, got))
                    offset = at if what == "the result" else at - BUFFER_BYTES // 2
                    raise AssertionError(f"@{name}, seed {seed}: {what} differs at byte {offset}: {shown}\n{after}")


def lanewise(*arguments, input=None, cwd=None, env=None, text=True):
    """Run the command, strictly, in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "lanewise", *map(str, arguments)],
        input=input,
        stdin=subprocess.DEVNULL if input is None else None,
        cwd=cwd,
        env={**os.environ, "LANEWISE_STRICT": "1", **(env or {})},
        capture_output=True,
        text=text,
        timeout=120,
    )


def ir_from_c(clang, source, *flags, language="c"):
    """The scalar IR that clang's -O3 makes of `source` with both of its vectorizers off."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_text(source)
        command = [clang, "-O3", "-fno-slp-vectorize", "-fno-vectorize", *flags, "-S", "-emit-llvm", "-o", "-"]
        return subprocess.check_output([*command, "-x", language, "input"], cwd=folder, text=True)


def _case(function, rng, given, overlap, fill):
    """For each argument, its bytes or (buffer, offset); and the buffers."""
    loaded = {each.type.scalar for each in function.instructions() if each.op.endswith("load")}
    fill = fill or ("f32" if FLOAT in loaded else "f64" if DOUBLE in loaded else "bytes")
    slots, buffers = [], []
    for position, argument in enumerate(function.arguments):
        value = given.get(argument.name, given.get(position))
        if isinstance(argument.type, PointerType):
            if not (overlap and buffers):
                buffers.append(_contents(rng, fill))
            slots.append(
                (len(buffers) - 1, BUFFER_BYTES // 2 + overlap * (8 if fill == "f64" else 4) * rng.randrange(6))
            )
        else:
            if value is None and argument.name in ("n", "count", "len"):
                value = rng.randrange(41)
            slots.append(_encoded(argument.type, value, rng, fill))
    return slots, buffers


def _contents(rng, fill):
    if fill == "bytes":
        return rng.randbytes(BUFFER_BYTES)
    code, size = {"f32": ("f", 4), "f64": ("d", 8), "small": ("i", 4)}[fill]
    numbers = [rng.randint(1, 100) if code == "i" else rng.uniform(-8, 8) for _ in range(BUFFER_BYTES // size)]
    return struct.pack(f"{len(numbers)}{code}", *numbers)


def _encoded(type, value, rng, fill):
    if isinstance(type, StructType | ArrayType):
        return _contents(rng, fill)[:_SLOT_BYTES]
    lanes = value if isinstance(value, list | tuple) else [value] * type.count
    if isinstance(type.scalar, FloatType):
        lanes = [rng.uniform(-8, 8) if lane is None else lane for lane in lanes]
        return struct.pack(f"{len(lanes)}{_FLOAT_FORMATS[type.scalar]}", *lanes)
    bits, packed = type.scalar.bits, 0
    for index, lane in enumerate(lanes):
        if lane is None:
            lane = rng.randint(1, 100) if fill == "small" else rng.getrandbits(bits)
        packed |= lane % (1 << bits) << index * bits
    return packed.to_bytes(_SLOT_BYTES, "little")


def _entry(function):
    """A function that calls `function` with arguments from slots in memory, and stores its result."""
    lines, passed = [], []
    for index, argument in enumerate(function.arguments):
        lines.append(f"%p{index} = getelementptr i8, ptr %slots, i64 {index * _SLOT_BYTES}")
        lines.append(f"%a{index} = load {argument.type}, ptr %p{index}, align 1")
        abi = [word for word in argument.attributes if word.startswith(("signext", "zeroext", "byval", "sret"))]
        passed.append(" ".join([argument.type.text, *abi, f"%a{index}"]))
    convention = "fastcc" if "fastcc" in function.prefix else ""
    call = f"call {convention} {function.return_type} @{function.name}({', '.join(passed)})"
    if function.return_type is VOID:
        lines.append(call)
    else:
        lines += [f"%r = {call}", f"store {function.return_type} %r, ptr %result, align 1"]
    return "\n".join(["\ndefine void @test.entry(ptr %slots, ptr %result) {", *lines, "ret void", "}"])


def _outcomes(ir, function, cases):
    def run():
        portable = re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', r'"was-\1"', ir)
        entry = Program(portable + _entry(function)).function("test.entry", None, ctypes.c_char_p, ctypes.c_char_p)
        arena = ctypes.create_string_buffer(BUFFER_BYTES * (len(function.arguments) + 2))
        base = -(-ctypes.addressof(arena) // 4096) * 4096
        outcomes = []
        for slots, buffers in cases:
            starts = [base + index * BUFFER_BYTES for index in range(len(buffers))]
            for start, contents in zip(starts, buffers):
                ctypes.memmove(start, contents, BUFFER_BYTES)
            raw = [each if isinstance(each, bytes) else struct.pack("P", starts[each[0]] + each[1]) for each in slots]
            result = ctypes.create_string_buffer(_SLOT_BYTES)
            entry(b"".join(each.ljust(_SLOT_BYTES, b"\0") for each in raw), result)
            returned = result.raw
            if isinstance(function.return_type, PointerType):
                returned = struct.pack("q", (address := struct.unpack_from("q", returned)[0]) and address - base)
            memory = {f"buffer {index}": ctypes.string_at(start, BUFFER_BYTES) for index, start in enumerate(starts)}
            outcomes.append({"the result": returned, **memory})
        return outcomes

    try:
        return isolated(run)[0]
    except Crash as crash:
        raise AssertionError(f"@{function.name} crashed: {crash}\n{ir}") from None
