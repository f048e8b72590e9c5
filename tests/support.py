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
from unittest import mock

from extents import extents_of
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser, pattern_for_opts

from lanewise.drivers.clang.jobs import list_jobs
from lanewise.drivers.clang.stages import first_stage
from lanewise.drivers.opt import optimize_source
from lanewise.fuzz.source.pages import Fenced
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
    with mock.patch.object(exchange, "isolated", lambda step: (step(), "")):  # to fork a large process is slow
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

    Each buffer is cut down to what `before` needs, and set against a guard page: once at its end, once at its start.

    arguments  {name or position: value}. Otherwise integers named n, count or len are 0 to 40, and the rest random.
    overlap    point all pointer arguments into one buffer, a few elements apart.
    fill       what buffers and arguments hold: "f32", "f64", "bytes", or "small" (32-bit integers from 1 to 100).
               By default, the float type that the function loads, else bytes. Floats are finite.
    """
    module = Module(exchange.canonical_text(before))
    for name in [function] if function else module.function_names:
        parsed = module.parse(name)
        cases = [_case(parsed, random.Random(seed), arguments or {}, overlap, fill) for seed in range(seeds)]
        calls = list(_fenced_calls(str(module), parsed, cases))
        expected, found = (_outcomes(ir, parsed, calls) for ir in (before, after))
        for call, wanted, got in zip(calls, expected, found):
            for what, (data, origin) in wanted.items():
                if (other := got[what][0]) != data:
                    at = next((at for at, pair in enumerate(zip(data, other)) if len(set(pair)) > 1), len(data))
                    shown = " became ".join(each[at & ~3 :][:16].hex(" ", 4) for each in (data, other))
                    raise AssertionError(
                        f"@{name}, seed {call.seed}: {what} differs at byte {at + origin}: {shown}\n{after}"
                    )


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
    """The IR that `lanewise cc -O3`, with these flags, makes of `source` for the passes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_text(source)
        (job,) = list_jobs([clang], ["-O3", *flags, "-c", "-x", language, f"{folder}/input"], folder).jobs
        subprocess.run(first_stage(job, f"{folder}/scalar.ll").arguments, check=True)
        return Path(folder, "scalar.ll").read_text()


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


@dataclass
class _Call:
    seed: int
    slots: list  # as from `_case`
    buffers: list[Fenced]
    lows: list[int]  # how many bytes were cut from the start of each

    def run(self, entry):
        """The result and each buffer, with the offset by which messages name its first byte."""
        starts = [each.base + each.start - low for each, low in zip(self.buffers, self.lows)]
        raw = [each if isinstance(each, bytes) else struct.pack("P", starts[each[0]] + each[1]) for each in self.slots]
        result = ctypes.create_string_buffer(_SLOT_BYTES)
        entry(b"".join(each.ljust(_SLOT_BYTES, b"\0") for each in raw), result)
        memory = zip(self.buffers, self.lows)
        return {
            "the result": (result.raw, 0),
            **{f"buffer {index}": (each.read(), low - BUFFER_BYTES // 2) for index, (each, low) in enumerate(memory)},
        }


def _fenced_calls(ir, function, cases):
    """Two for each case. A cut keeps the largest alignment that the module states."""
    whole = [
        _Call(seed, slots, [Fenced(each, at_end=True) for each in buffers], [0] * len(buffers))
        for seed, (slots, buffers) in enumerate(cases)
    ]

    def run(traced, found):
        entry = _compiled(traced, function)
        return _isolated(lambda: ([call.run(entry) for call in whole], found)[1], function, ir)

    every = [each for call in whole for each in call.buffers]
    extents = iter(extents_of(ir, every, run) if every else ())
    unit = max(map(int, re.findall(r"\balign (\d+)", ir)), default=1)
    for seed, (slots, buffers) in enumerate(cases):
        cuts = []
        for index, touched in zip(range(len(buffers)), extents):
            ends = [*touched, *(each[1] for each in slots if isinstance(each, tuple) and each[0] == index)]
            cuts.append(slice(min(ends) // unit * unit, -(-max(ends) // unit) * unit))
        for at_end in True, False:
            fenced = [Fenced(data[cut], at_end) for data, cut in zip(buffers, cuts)]
            yield _Call(seed, slots, fenced, [cut.start for cut in cuts])


def _compiled(ir, function):
    portable = re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', r'"was-\1"', ir)
    return Program(portable + _entry(function)).function("test.entry", None, ctypes.c_char_p, ctypes.c_char_p)


def _outcomes(ir, function, calls):
    entry = _compiled(ir, function)  # not in the child, which would have to page in LLVM's back end each time
    return _isolated(lambda: [each.run(entry) for each in calls], function, ir)


def _isolated(run, function, ir):
    """The child writes to its own copy of the buffers, so each run finds them as they were."""
    try:
        return isolated(run)[0]
    except Crash as crash:
        raise AssertionError(f"@{function.name} crashed: {crash}\n{ir}") from None
