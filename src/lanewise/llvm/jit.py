"""Compiles IR with LLVM's back end alone: to code that runs in this process, or to assembly for any target."""

import ctypes
import ctypes.util
from functools import cache
from typing import Any

import llvmlite.binding as binding

from lanewise.errors import InputError
from lanewise.llvm import exchange, machines


class Program:
    """A module's machine code for this machine, whatever its triple says. The code lives as long as the object.

    >>> program = Program("define i32 @twice(i32 %x) { %y = add i32 %x, %x  ret i32 %y }")
    >>> program.function("twice", ctypes.c_int32, ctypes.c_int32)(21)
    42
    """

    def __init__(self, ir: str, cpu: str = "native", level: int = 3) -> None:
        cpu, features = machines.host_cpu() if cpu == "native" else (cpu, "")
        machine = machines.machine(machines.host_triple(), cpu, features, level, jit=True)
        module = exchange.parse(ir)
        module.triple, module.data_layout = machines.host_triple(), str(machine.target_data)
        self._engine = binding.create_mcjit_compiler(module, machine)
        _check_symbols(module)
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        """Where a function or a global variable is."""
        if address := self._engine.get_global_value_address(name):
            return int(address)
        raise InputError(f"the module exports no @{name}")

    def function(self, name: str, result: Any, *parameters: Any) -> Any:
        """A callable with these ctypes types."""
        made: Any = ctypes.CFUNCTYPE(result, *parameters)(self.address(name))
        made.program = self
        return made


def assembly(ir: str, triple: str = "", cpu: str = "", features: str = "") -> str:
    """What the back end makes of `ir`, for `triple`, else the module's, else this machine's."""
    module = exchange.parse(ir)
    module.triple = triple or module.triple or machines.host_triple()
    if cpu == "native":
        cpu, features = machines.host_cpu()
    machine = machines.machine(module.triple, cpu, features)
    module.data_layout = str(machine.target_data)
    return str(machine.emit_assembly(module))


@cache
def _process() -> ctypes.CDLL:
    ctypes.CDLL(ctypes.util.find_library("m"), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(None)


def _check_symbols(module: Any) -> None:
    """LLVM ends the process on a symbol that it cannot resolve."""
    process = _process()
    for each in (*module.functions, *module.global_variables):
        external = each.is_declaration and not each.name.startswith("llvm.")
        if external and not hasattr(process, each.name) and not binding.address_of_symbol(each.name):
            raise InputError(f"@{each.name} is declared, and nothing in this process defines it")
