"""The checker's layers against each other and against LLVM, on generated expressions."""

import random

import pytest
from unrolled import kernel

from lanewise.ir.module import Module
from lanewise.llvm import exchange, machines, passes
from lanewise.verify.algebra.lowering import Lowering
from lanewise.verify.functions.execution import Execution
from lanewise.verify.functions.refinement import check_function
from lanewise.verify.proof.evaluation import Evaluation
from lanewise.verify.proof.sampling import Sample
from lanewise.verify.proof.solver import Solver, SolverBudget
from lanewise.verify.semantics.memory import Heap
from lanewise.verify.semantics.problem import OLD, Problem

SEEDS = range(4)
INTEGERS, FLOATS = ("i1", "i4", "i8", "i16", "i32"), ("half", "float", "double")
WRAPS, EXACT = ("", "", "nsw", "nuw"), ("", "", "exact")
BINARY = {"add": WRAPS, "sub": WRAPS, "mul": WRAPS, "shl": WRAPS, "lshr": EXACT, "ashr": EXACT, "and": ("",), "xor": ("",), "or": ("", "disjoint")}  # fmt: skip
INTRINSICS = {"smin": 2, "smax": 2, "umin": 2, "umax": 2, "sadd.sat": 2, "usub.sat": 2, "ssub.sat": 2, "uadd.sat": 2, "ctpop": 1, "bitreverse": 1, "fshl": 3, "fshr": 3}  # fmt: skip
FLOAT_INTRINSICS = {"fabs": 1, "floor": 1, "ceil": 1, "trunc": 1, "round": 1, "roundeven": 1, "minimum": 2, "maximum": 2, "fma": 3}  # fmt: skip


class Expression:
    """Straight-line code without undefined behaviour. With no `arguments`, it is all constants."""

    def __init__(self, seed, arguments, floats):
        self.random, self.lines, self.types = random.Random(seed), [], INTEGERS + FLOATS * floats
        self.values = {type: [f"%{type}.{at}" for at in range(arguments)] for type in self.types}
        parameters = ", ".join(f"{type} noundef {name}" for type in self.types for name in self.values[type])
        self.type = self.random.choice(self.types)
        self.signature = f"{self.type} ({parameters})"
        self.lines.append(f"ret {self.type} {self.value(self.type, self.random.randint(1, 4))}")
        self.text = kernel(self.signature, *self.lines)

    def constant(self, type):
        if type in FLOATS:
            return self.random.choice(["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "-2.5", "3.0", "1000.0", "0x7FF0000000000000"])  # fmt: skip
        bits = int(type[1:])
        number = self.random.choice([0, 1, -1, 2, 3, bits - 1, 1 << bits - 1, (1 << bits // 2) - 1, self.random.getrandbits(bits)])  # fmt: skip
        return str(number % (1 << bits))

    def value(self, type, depth):
        if depth == 0 or self.random.random() < 0.15:
            known = self.values[type]
            return self.random.choice(known) if known and self.random.random() < 0.7 else self.constant(type)
        text = self.operation(type, lambda of=type: f"{of} {self.value(of, depth - 1)}")
        self.values[type].append(name := f"%v{len(self.lines)}")
        self.lines.append(f"{name} = {text}")
        return name

    def operation(self, type, operand):
        choice, is_float = self.random.choice, type in FLOATS
        kind, other = (
            choice(["binary", "binary", "binary", "call", "cast", "cast", "select", "special"]),
            choice(self.types),
        )
        if type == "i1" and kind != "binary":
            predicates = "oeq one olt ole ult uge une uno" if other in FLOATS else "eq ne slt sge sgt ult ule ugt"
            return f"{'fi'[other not in FLOATS]}cmp {choice(predicates.split())} {operand(other)}, {operand(other).split()[1]}"
        if kind == "select":
            return f"select {operand('i1')}, {operand()}, {operand()}"
        if kind == "call":
            name, count = choice(list((FLOAT_INTRINSICS if is_float else INTRINSICS).items()))
            return f"call {type} @llvm.{name}({', '.join(operand() for _ in range(count))})"
        if kind == "cast" and other != type:
            grows = self.types.index(other) < self.types.index(type)
            if is_float:
                op = ("fpext" if grows else "fptrunc") if other in FLOATS else choice(["sitofp", "uitofp"])
            else:
                op = choice(["fptosi", "fptoui"] if other in FLOATS else ["zext", "sext", "zext nneg"] if grows else [f"trunc {each}" for each in WRAPS])  # fmt: skip
            return f"{op} {operand(other)} to {type}"
        if kind == "special":
            division = f"{choice(['udiv', 'sdiv', 'urem', 'srem'])} {operand()}, {choice([2, 3, 4, 7])}" if not is_float else ""  # fmt: skip
            return f"fneg {operand()}" if is_float else choice([division, f"call {type} @llvm.{choice(['abs', 'ctlz', 'cttz'])}({operand()}, i1 {choice('01')})"])  # fmt: skip
        op = choice(["fadd", "fsub", "fmul", "fdiv"] if is_float else list(BINARY))
        return f"{op} {choice(BINARY.get(op, ('',)))} {operand()}, {operand().split()[1]}"


def module(text):
    return Module(exchange.canonical_text(text))


def simplified_by_llvm(text):
    parsed = exchange.parse(text)
    passes.simplify(parsed.get_function("f"), machines.machine(machines.host_triple()))
    return str(parsed)


def symbolic(expression):
    function = module(expression.text).parse("f")
    problem = Problem(function.module.layout, 100_000, {})
    arguments = [problem.input(each, each.type) for each in function.arguments]
    _, (result,) = Execution(function, Heap(problem, "opaque"), OLD, None).run(arguments)
    return problem, arguments, result


def evaluations(problem, result, count):
    """Those in which the result is not poison, and rests on nothing that is left open."""
    for seed in range(count):
        evaluation = Evaluation(
            problem.terms, Sample(seed, ("edges", "small", "random")[seed % 3], (4, False), "apart", False)
        )
        evaluation.value(result.value)
        if not evaluation.value(problem.terms.any(result.poison)) and result.value not in evaluation.doubts:
            yield evaluation


@pytest.mark.parametrize("batch", SEEDS)
def test_constants_fold_as_in_llvm(batch):
    folded = 0
    for seed in range(100 * batch, 100 * batch + 100):
        expression = Expression(seed, arguments=0, floats=True)
        problem, _, result = symbolic(expression)
        returned = module(simplified_by_llvm(expression.text)).parse("f").entry.terminator.operands[0]
        for evaluation in evaluations(problem, result, 1):
            expected = returned.bits if expression.type in FLOATS else returned.value
            assert evaluation.value(result.value) == expected, expression.text
            folded += 1
    assert folded > 50


@pytest.mark.parametrize("batch", SEEDS)
def test_a_normal_form_has_the_value_of_its_term(batch):
    compared = 0
    for seed in range(150 * batch, 150 * batch + 150):
        expression = Expression(seed, arguments=2, floats=seed % 4 == 0)
        problem, _, result = symbolic(expression)
        problem.normaliser.facts = result.poison
        unsigned = problem.normaliser.form(result.value, False)
        forms = problem.normaliser.canonical(result.value), problem.normaliser.form(result.value, True), unsigned
        lowered = [Lowering(problem.terms).term(each, result.value.bits) for each in forms]
        for evaluation in evaluations(problem, result, 12):
            value = evaluation.value(result.value)
            assert {evaluation.value(each) for each in lowered} == {value}, expression.text
            assert unsigned.low <= value <= unsigned.high, expression.text
            compared += 1
    assert compared > 500


@pytest.mark.parametrize("batch", SEEDS)
def test_the_solver_computes_as_the_evaluator_does(batch):
    compared = 0
    for seed in range(25 * batch, 25 * batch + 25):
        expression = Expression(seed, arguments=1, floats=seed % 2 == 0)
        problem, arguments, result = symbolic(expression)
        terms = problem.terms
        for evaluation in evaluations(problem, result, 2):
            given = [terms.by("eq", lane.value, evaluation.value(lane.value)) for (lane,) in arguments]
            differs = terms.negation(terms.by("eq", result.value, evaluation.value(result.value)))
            assert not Solver(terms, SolverBudget(10**6)).satisfies([*given, differs]), expression.text
            compared += 1
    assert compared > 15


@pytest.mark.parametrize("batch", SEEDS)
def test_what_llvm_makes_of_an_expression_is_not_refuted(batch):
    proved = 0
    for seed in range(25 * batch, 25 * batch + 25):
        text = Expression(seed, arguments=2, floats=False).text
        verdict = check_function(module(text), "f", module(simplified_by_llvm(text)), "f", steps=200)
        assert verdict.status != "refuted", f"{text}\n{verdict.detail}"
        proved += verdict.proved
    assert proved > 15
