"""Prices small functions: one run of llc turns them into instructions, and one run of llvm-mca times those."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.cost.targets.families import Family
from lanewise.cost.targets.instructions import CALL
from lanewise.cost.targets.interface import Cost

from .clock import clocked, form_of


class Probe(NamedTuple):
    """A function to price. Instructions whose mnemonic matches `ignored` only stand in for its surroundings."""

    result: str
    parameters: str
    body: str
    ignored: str = "$^"


class Timing(NamedTuple):
    uops: int
    latency: int
    throughput: float
    pressure: dict[int, float]  # cycles on each execution unit
    loads: bool
    stores: bool


# What the calling convention adds; register allocation removes such copies from real code.
_PLUMBING = re.compile(
    r"ret|vzeroupper|push|pop[ql]|s_waitcnt|s_setpc|s_clause|s_nop|(add|sub|and)q \$-?\d+, %rsp|movq %r[sb]p, %r[sb]p"
    r"|(v?mov(ap[sd]|dqa\d*) %[xyz]mm\d+, %[xyz]mm\d+|mov[lq] %[er]\w+, %[er]\w+)$"
    r"|(mov v\d+\.16b, v\d+\.16b|fmov [sd]\d+, [sd]\d+|mov [wx]\d+, [wx]\d+|v_mov_b32_e32 v\d+, v\d+)$"
    r"|(add|sub) sp, sp|(ld|st)[rp] .*x30|adrp"
)
_CALLS = re.compile(r"callq? |bl |jmp [^.]|b [^.]")
_CONSTANT_OPERAND = re.compile(r"\(%rip\)|:lo12:")
_MAKES_CONSTANT = re.compile(
    r"v?(p?xor\w*|pcmpeqd|pternlogd \$255,) (%\w+)(, \2)+$|mov\w* \$[-\d]+, %|(movi|mvni|movk) |f?mov \S+, #|s_mov"
)
_PURE_LOAD = re.compile(r"v?mov(up|ap|dq|s[sd]|[dq] |[bwlq] |[sz][bwl][wlq]|ddup)|v\w*broadcast|ld(r|ur|p|1r)")
_REGISTER = re.compile(
    r"%[xyz](mm\d+)|%(k\d)|%(r\d+)|%[er]?([abcd])[xlh]\b|%[er]?([sd]i)|\b[bhsdqv](\d+)\b|\b[wx](\d+)\b"
)
_SETS_FLAGS = re.compile(r"(cmp[bwlq]?|test\w|v?u?comis\w|v?ptest|kortest\w|f?cmp|cmn|tst) ")
_READS_FLAGS = re.compile(r"cmov|set|f?csel|cset|cneg|csin")


def measure(machine: Family, probes: Sequence[Probe]) -> list[Cost]:
    listings = [
        [line for line in listing if not _PLUMBING.match(line) and not re.match(probe.ignored, line)]
        for probe, listing in zip(probes, assemble(machine, probes), strict=True)
    ]
    distinct = list(dict.fromkeys(line for listing in listings for line in listing if not _CALLS.match(line)))
    timings = dict(zip(distinct, _time(machine, distinct), strict=True))
    timings |= _by_the_clock(timings) if machine.clocked else {}
    return [_price(machine, listing, timings) for listing in listings]


def assemble(machine: Family, probes: Sequence[Probe]) -> list[list[str]]:
    module = "".join(
        f"define {probe.result} @f{number}({probe.parameters}) nounwind {{\n{probe.body}\n}}\n"
        for number, probe in enumerate(probes)
    )
    # A scalar 64-bit division branches to a 32-bit one where it can. Only one of the two runs.
    features = machine.features + ",-idivq-to-divl" * (machine.core.architecture == "x86_64")
    target = [f"-mtriple={machine.core.triple}", f"-mcpu={machine.cpu}", f"-mattr={features.lstrip(',')}"]
    assembly = run(["llc-22", "-O2", *target, "-o", "-"], module)
    return [
        [" ".join(re.split(r" # |//|;|\t# ", line)[0].split()) for line in re.findall(r"^\t([a-z].*)", body, re.M)]
        for body in re.findall(r"Begin function f\d+\n(.*?)End function", assembly, re.S)
    ]


def run(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[:2000]}")
    return done.stdout


def _time(machine: Family, lines: list[str]) -> list[Timing]:
    command = [
        "llvm-mca-22",
        f"-mtriple={machine.core.triple}",
        f"-mcpu={machine.model}",
        "-instruction-tables",
        "-json",
    ]
    [region] = json.loads(run(command, "\n".join(lines) + "\n"))["CodeRegions"]
    timings = [
        Timing(each["NumMicroOpcodes"], each["Latency"], each["RThroughput"], {}, each["mayLoad"], each["mayStore"])
        for each in region["InstructionInfoView"]["InstructionList"]
    ]
    for use in region["ResourcePressureView"]["ResourcePressureInfo"]:
        if use["InstructionIndex"] < len(timings):
            timings[use["InstructionIndex"]].pressure[use["ResourceIndex"]] = use["ResourceUsage"]
    return timings


def _by_the_clock(timings: dict[str, Timing]) -> dict[str, Timing]:
    """A memory operand adds what it adds in the model."""
    found, corrected = clocked(timings), {}
    modelled = {form_of(line): each for line, each in timings.items() if not each.loads and not each.stores}
    for line, timing in timings.items():
        if (form := form_of(line)) in found and not timing.stores and not _PURE_LOAD.match(line):
            latency, throughput = found[form]
            scale = throughput / timing.throughput
            corrected[line] = timing._replace(
                uops=min(timing.uops, max(round(2 * throughput), 1) + timing.loads),  # two units take most kinds
                latency=latency + max(timing.latency - modelled[form].latency, 0) * timing.loads,
                throughput=throughput,
                pressure={unit: cycles * scale for unit, cycles in timing.pressure.items()},
            )
    return corrected


def _price(machine: Family, listing: list[str], timings: dict[str, Timing]) -> Cost:
    timed = [line for line in listing if line in timings]
    pressure: Counter[int] = Counter()
    for line in timed:
        pressure.update(timings[line].pressure)
    own = Cost(
        sum(timings[line].uops for line in timed),
        max([*pressure.values(), len(timed) / machine.core.issue_width / 1.5]),
        _latency(machine, timed, timings),
        sum(_weight(machine, line, timings[line]) for line in timed),
    )
    return own.then(CALL.times(len(listing) - len(timed)))


def _weight(machine: Family, line: str, timing: Timing) -> float:
    """One for the instruction, a half for each further micro-op, and more if it holds a unit for long."""
    is_constant, is_load = bool(_CONSTANT_OPERAND.search(line)), bool(_PURE_LOAD.match(line)) and not timing.stores
    if _MAKES_CONSTANT.match(line) or (is_constant and is_load):
        return 0.5  # shared between its users, and hoisted out of loops
    # Intel counts a memory access as a micro-op of its own, and AMD does not.
    accesses = (timing.loads or timing.stores) and not machine.model.startswith("znver")
    weight = 1 + 0.5 * max(timing.uops - accesses - 1, 0)
    if is_load and timing.loads and machine.model.startswith("znver"):
        weight = 1  # broadcasts happen in the load unit, whatever their width
    if timing.loads and not is_load and not is_constant:
        weight += 0.5
    if machine.core.double_pumped and "%zmm" in line and not line.startswith(("vinsert", "vextract")):
        weight += 0.5
    if machine.core.architecture == "amdgcn":
        return max(weight, timing.throughput)
    # In proportion from three cycles on, so that one wide division never weighs more than its two halves.
    return max(weight, 2.5 * timing.throughput if timing.throughput >= 3 else 3 * timing.throughput - 3.5)


def _latency(machine: Family, listing: list[str], timings: dict[str, Timing]) -> float:
    """The longest chain through the registers that the instructions name."""
    ready: dict[object, float] = {}
    for line in listing:
        names: list[object] = [(found.lastindex, found[found.lastindex or 0]) for found in _REGISTER.finditer(line)]
        timing, is_constant = timings[line], _CONSTANT_OPERAND.search(line)
        if not names or _MAKES_CONSTANT.match(line) or (is_constant and _PURE_LOAD.match(line)):
            continue
        written = names[-1 if machine.core.architecture == "x86_64" else 0]
        if _SETS_FLAGS.match(line) or timing.stores:
            written = "memory" if timing.stores else "flags"
        names += ["flags"] * bool(_READS_FLAGS.match(line)) + ["memory"] * timing.loads
        latency = max(timing.latency - 6, 1) if is_constant else timing.latency  # its load starts early
        ready[written] = max(ready.get(name, 0) for name in names) + latency
    return max(ready.values(), default=0)
