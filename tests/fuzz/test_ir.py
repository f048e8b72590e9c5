"""A quick campaign, and proof that a campaign can fail: each test below it breaks the optimizer in one way."""

import os
from collections import Counter

import pytest

from lanewise.fuzz.__main__ import main
from lanewise.fuzz.ir import differential
from lanewise.fuzz.ir.batches import BATCH, fuzz, save, shrunk
from lanewise.fuzz.ir.programs import generate
from lanewise.fuzz.machines import MACHINES
from lanewise.ir import types
from lanewise.ir.builder import Builder
from lanewise.ir.function import replace_uses
from lanewise.ir.operations import WRAP
from lanewise.llvm import exchange
from lanewise.report.records import Report

HOST = [each for each in MACHINES if each.can_run and not each.is_emulated][:1]


@pytest.mark.parametrize("number", range(len(MACHINES)), ids=[each.cpu for each in MACHINES])
def test_generated_programs_keep_their_behaviour(number):
    machine = MACHINES[number]
    if not machine.can_run:
        pytest.skip(f"this machine cannot run code for {machine.cpu}")
    ((counts, findings),) = fuzz(range(number * BATCH, number * BATCH + 15), [machine])
    assert [(each.program.name, *each.failure) for each in findings] == []
    assert counts["programs"] == counts["interpreted"] + counts["not interpreted: inline assembly"] == 15


def test_generated_loop_nests_keep_their_behaviour_as_lanes():
    ((counts, findings),) = fuzz(range(5 * BATCH, 5 * BATCH + 40), HOST)
    assert [(each.program.name, *each.failure) for each in findings] == []
    assert counts["iteration-lanes: loops"] >= 15


def test_a_seed_alone_decides_its_program():
    assert generate(7, fused=True) == generate(7, fused=True)
    assert generate(7, fused=True).text != generate(8, fused=True).text.replace("program8", "program7")


def swap_operands(each):
    if each.op in ("sub", "fsub"):
        each.rewire(each.operands[::-1])


def invent_flags(each):
    if each.op in ("add", "mul"):
        each.flags = WRAP


def overstate_alignment(each):
    if each.op == "load":
        each.align = 16


def read_too_far(each):
    if each.op == "load" and each.type.count == 1:
        build = Builder()
        replace_uses(each, build.extract(build.load(types.vector(each.type, 2), each.pointer, each.align), 0))
        for made in build.made:
            each.parent.insert(made, each)


def ignore_overlap(each):
    """Sink a store past the next load through another pointer, where nothing else stands in the way."""
    if each.op == "store":
        later = each.next
        while later.op not in ("load", "store", "call") and later.next:
            later = later.next
        if later.op == "load":
            each.detach()
            later.parent.insert(each, later.next)


def use_before_definition(each):
    if each.op == "add":
        each.rewire([each, each])


def broken(monkeypatch, mistake):
    def run_pipeline(module, options):
        for name in module.function_names:
            function = module.parse(name)
            for each in function.instructions() if name != "bump" else ():
                mistake(each)
            module.replace(function)
        return Report()

    monkeypatch.setattr(differential, "run_pipeline", run_pipeline)


def first_finding():
    return next(finding for seed in range(200) for _, found in fuzz(range(seed, seed + 1), HOST) for finding in found)


@pytest.mark.parametrize(
    ("mistake", "kinds", "words"),
    [
        (swap_operands, ("wrong IR", "undefined behaviour"), ""),
        (ignore_overlap, ("wrong IR",), ", not "),
        (invent_flags, ("undefined behaviour",), "poison"),
        (overstate_alignment, ("undefined behaviour",), "not aligned to 16"),
        (read_too_far, ("undefined behaviour",), "read out of bounds"),
        (use_before_definition, ("invalid IR",), ""),
        (lambda each: 1 // 0, ("ZeroDivisionError in <lambda>",), ""),
        (lambda each: os.abort(), ("crash while optimizing",), ""),
    ],
)
def test_a_mistake_is_found(monkeypatch, mistake, kinds, words):
    broken(monkeypatch, mistake)
    failure = first_finding().failure
    assert failure.kind in kinds
    assert words in failure.detail


@pytest.mark.parametrize("machine", [*HOST, MACHINES[-1]], ids=lambda each: each.cpu)
def test_guard_pages_stop_machine_code_that_reads_too_far(monkeypatch, machine):
    if not machine.can_run:
        pytest.skip(f"this machine cannot run code for {machine.cpu}")

    def read_and_keep(each):
        read_too_far(each)
        if each.op == "load" and each.type.count == 1:
            each.previous.previous.update(op="ordered.load", flags=frozenset({"volatile"}))

    broken(monkeypatch, read_and_keep)
    monkeypatch.setattr(differential, "_interpret", lambda *_: Counter())
    programs = [generate(seed, machine.fused) for seed in range(8)]
    failure = differential.check(programs, differential.Setting(machine, differential.Options()))
    assert failure.kind == "crash while compiling or running the optimized code"


def test_a_failure_is_shrunk_and_saved(monkeypatch, tmp_path):
    broken(monkeypatch, overstate_alignment)
    finding = shrunk(first_finding())
    assert finding.program.text.count(" = load") == 1
    assert finding.program.text.count("\n") < 16
    saved = save(finding, tmp_path).read_text()
    assert saved.startswith("; undefined behaviour\n")
    assert "; lanewise opt -S" in saved
    exchange.parse(saved)


def test_the_command_fails_when_a_program_does(monkeypatch, tmp_path, capsys):
    arguments = ["--count", "2", "--cpu", HOST[0].cpu, "--no-shrink", "--out", str(tmp_path)]
    assert main(arguments) == 0
    assert capsys.readouterr().out.endswith(" 0 failures\n")
    broken(monkeypatch, lambda each: os.abort())
    assert main(arguments) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["program0.ll", "program1.ll"]
