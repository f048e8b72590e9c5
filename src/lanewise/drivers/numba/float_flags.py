"""Keeps the floating-point flags that only vector code raises from NumPy, which reports them after each ufunc.

They come from lanes that are switched off or only pad a register, and from shifts, which x86 before AVX2 does by way
of floats. A compiled ufunc gets exactly Numba's flags: see `ufuncs`. But a function can also come to run
under a ufunc by way of Python, or of a stock function that was compiled before. So it leaves the flags as they were.
"""

from __future__ import annotations

import re

from lanewise.cost.targets.interface import Target
from lanewise.ir.builder import Builder
from lanewise.ir.function import Instruction
from lanewise.ir.module import Module
from lanewise.ir.types import I64, PTR, VOID

_FLOATS = re.compile(r"<\d+ x (?:float|double)>")
_VARIABLE_SHIFT = re.compile(r"= shl .*<\d+ x i(?:16|32)> .*, %|@llvm\.fsh[lr]\.v\d+i(?:16|32)\(.*%\S+\)")
REPORTED_FLAGS = {"x86": 0b11101, "aarch64": 0b1111}  # by NumPy: in the status register, and for <fenv.h>
_STATUS = {  # how to copy that register to memory and back
    "x86": ("call void @llvm.x86.sse.stmxcsr(ptr {0})", "call void @llvm.x86.sse.ldmxcsr(ptr {0})"),
    "aarch64": (
        "%got = call i64 @llvm.aarch64.get.fpsr()  store i64 %got, ptr {0}",
        "%put = load i64, ptr {0}  call void @llvm.aarch64.set.fpsr(i64 %put)",
    ),
}
_FUNCTIONS = """
define internal void @lanewise.note_flags(ptr %noted) nounwind {{
  {read_noted}
  ret void
}}
define internal void @lanewise.restore_flags(ptr %noted) nounwind {{
  %status = alloca i64
  {read_status}
  %now = load i32, ptr %status
  %then = load i32, ptr %noted
  %changed = xor i32 %now, %then
  %reported = and i32 %changed, {flags}
  %same = icmp eq i32 %reported, 0
  br i1 %same, label %done, label %restore
restore:
  {write_noted}
  br label %done
done:
  ret void
}}
"""


def may_raise_new_flags(text: str, target: Target) -> bool:
    shifts_by_floats = target.architecture == "x86" and "avx2" not in target.features
    return bool(_FLOATS.search(text) or (shifts_by_floats and _VARIABLE_SHIFT.search(text)))


def with_flags_restored(module: Module, name: str, fallback: str, architecture: str) -> str:
    """The module's text, in which `name` keeps no flag but those that its fallback raises."""
    function = module.parse(name)
    noted = function.entry.insert(Instruction("alloca", PTR, (), align=8, element_type=I64), function.entry.first)

    def call(helper: str, before: Instruction | None) -> None:
        assert before is not None
        before.parent.insert(Builder().call(helper, VOID, noted), before)

    call("lanewise.note_flags", noted.next)
    for it in function.instructions():
        if it.op == "ret":
            call("lanewise.restore_flags", it)
        elif it.callee.strip('"') == fallback:
            call("lanewise.note_flags", it.next)
    module.replace(function)
    read, write = _STATUS[architecture]
    return str(module) + _FUNCTIONS.format(
        read_noted=read.format("%noted"),
        read_status=read.format("%status"),
        write_noted=write.format("%noted"),
        flags=REPORTED_FLAGS[architecture],
    )
