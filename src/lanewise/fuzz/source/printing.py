"""Spells a program in C or in Python. A *checked* spelling also stops a run that has no defined result."""

from __future__ import annotations

from textwrap import indent
from typing import NamedTuple

from lanewise.fuzz.source.model import CONDITION, F32, F64, I32, I64, LOOPS, SCALARS, Array, Node, Program, Type


class Spelling(NamedTuple):
    """{0} is an operand, {name} the node's name, {T} its type. {wrap} makes C's arithmetic wrap, {f} ends `sqrtf`."""

    c: str
    python: str


def _infix(c: str, python: str = "", wrap: str = "") -> Spelling:
    return Spelling(f"{wrap}{{0}} {c} {{1}}", f"{{0}} {python or c} {{1}}")


def _loop(c: str, python: str) -> Spelling:
    return Spelling(c + " {{\n{2}\n}}", python + "\n{2}")


_UP = _loop("for ({name} = {0}; {name} < {1}; {name}++)", "for {name} in range({0}, {1}):")
SPELLINGS = {
    **{each: _infix(each, wrap="{wrap}") for each in ("+", "-", "*", "<<")},
    **{f"exact{each}": _infix(each) for each in "+-*"},  # in C, it must not overflow
    **{each: _infix(each) for each in ("&", "|", "^", ">>", "%", "/", "<", "<=", ">", ">=", "==", "!=")},
    "//": _infix("/", "//"),
    "and": _infix("&&", "and"),
    "or": _infix("||", "or"),
    "**": Spelling("", "{0} ** {1}"),
    "negate": Spelling("-{wrap}{0}", "-{0}"),
    "min": Spelling("{1} < {0} ? {1} : {0}", "min({0}, {1})"),
    "max": Spelling("{1} > {0} ? {1} : {0}", "max({0}, {1})"),
    "abs": Spelling("{0} < 0 ? -{wrap}{0} : {0}", "abs({0})"),
    "fabs": Spelling("__builtin_fabs{f}({0})", "abs({0})"),
    "sqrt": Spelling("__builtin_sqrt{f}({0})", "np.sqrt({0})"),
    "floor": Spelling("__builtin_floor{f}({0})", "np.floor({0})"),
    "select": Spelling("{0} ? {1} : {2}", "{1} if {0} else {2}"),
    "cast": Spelling("({T}){0}", "{T}({0})"),
    "set": Spelling("{name} = {0};", "{name} = {0}"),
    "clear": Spelling("__builtin_memset({name}, 0, sizeof {name});", "{name} = np.zeros({local}, {T})"),
    "renew": Spelling("__builtin_memset({name}, 0, sizeof {name});", "{name} = np.empty({local}, {T})\n{name}[:] = 0"),
    "if": Spelling("if ({0}) {{\n{1}\n}}", "if {0}:\n{1}"),
    "if-else": Spelling("if ({0}) {{\n{1}\n}} else {{\n{2}\n}}", "if {0}:\n{1}\nelse:\n{2}"),
    "break": Spelling("break;", "break"),
    "continue": Spelling("continue;", "continue"),
    "return": Spelling("return {0};", "return {0}"),
    "raise": Spelling("return -1;", "raise ValueError('stop')"),
    # A loop's operands are its start, its end and its body.
    "up": _UP,
    "unrolled": _UP._replace(c="#pragma clang loop unroll(full)\n" + _UP.c),
    "scalar": _UP._replace(c="#pragma clang loop vectorize(disable)\n" + _UP.c),
    "down": _loop("for ({name} = {1}; {name}-- > {0};)", "for {name} in range({1} - 1, {0} - 1, -1):"),
    "by-two": _loop("for ({name} = {0}; {name} < {1}; {name} += 2)", "for {name} in range({0}, {1}, 2):"),
    "until": _loop(
        "for ({name} = {0}; {name} != {1}; {name}++)", "{name} = {0} - 1\nwhile {name} + 1 != {1}:\n    {name} += 1"
    ),
    "forever": _loop("for ({name} = {0};; {name}++)", "{name} = {0} - 1\nwhile True:\n    {name} += 1"),
}
VIEWS = {
    "tail": "{0}[1:]",
    "reversed": "{0}[::-1]",
    "every-other": "{0}[::2]",
    "beyond": "as_strided({0}, (len({0}) + n, *{0}.shape[1:]), {0}.strides)",  # n rows past its end
}
STEPS = 20_000  # iterations, after which a checked run counts as endless


class _Printer:
    def __init__(self, program: Program, checked: bool) -> None:
        self.program, self.checked = program, checked
        self.arrays = {each.name: each for each in program.arrays}
        names = program.names
        self.variables = [(name, type) for name, type in program.variables if name in names]
        self.scratch = [each for each in program.arrays if each.local and not each.entries and each.name in names]
        self.tables = {
            it.name: ", ".join(map(str, it.entries)) for it in program.arrays if it.entries and it.name in names
        }

    def statement(self, node: Node) -> str:
        if node.op == "store":
            return self.store(self.arrays[node.name], node.args[:-1], self.expression(node.args[-1]))
        parts = [
            self.block(each, node.op in LOOPS) if each.op == "block" else self.operand(each, node.op not in LOOPS)
            for each in node.args
        ]
        array = self.arrays.get(node.name)
        fields = {"T": self.spell(array.type), "local": array.local} if array else {}
        return self.form(node).format(*parts, name=node.name, **fields)

    def block(self, node: Node, is_loop: bool = False) -> str:
        lines = [self.step] * (is_loop and self.checked) + [self.statement(each) for each in node.args]
        return indent("\n".join(lines) or self.nothing, "    ")

    def operand(self, node: Node, is_alone: bool = False) -> str:
        text = self.expression(node)
        is_closed = node.op in ("variable", "load", "cast") or (node.op == "constant" and node.value >= 0)
        return text if is_alone or is_closed or self.is_cast(node) else f"({text})"

    def expression(self, node: Node) -> str:
        if node.op == "variable":
            return node.name
        if node.op == "constant":
            return self.constant(node)
        if node.op == "load":
            return self.load(self.arrays[node.name], node.args)
        type = node.type
        wrap = "" if type.is_float or (type.kind == "u" and type.bits >= 32) else f"(uint{max(type.bits, 32)}_t)"
        operands = map(self.operand, node.args)
        text = self.form(node).format(*operands, T=self.spell(type), wrap=wrap, f="f" * (type == F32))
        return self.cast.format(self.spell(type), text) if self.is_cast(node) else text

    # What a language defines:
    step: str
    nothing: str
    cast: str

    def form(self, node: Node) -> str:
        raise NotImplementedError

    def spell(self, type: Type) -> str:
        raise NotImplementedError

    def is_cast(self, node: Node) -> bool:
        """Whether the language would compute it in another type than its own."""
        raise NotImplementedError

    def constant(self, node: Node) -> str:
        raise NotImplementedError

    def load(self, array: Array, index: tuple[Node, ...]) -> str:
        raise NotImplementedError

    def store(self, array: Array, index: tuple[Node, ...], value: str) -> str:
        raise NotImplementedError


class C(_Printer):
    """The checked spelling uses the macros of `checks.h`."""

    step, nothing, cast = "STEP;", ";", "({})({})"

    def function(self) -> str:
        lines = [f"{self.spell(type)} {name} = 0;" for name, type in self.variables]
        lines += [f"{self.spell(each.type)} {each.name}[{each.local}] = {{0}};" for each in self.scratch]
        lines += [
            f"static const {self.spell(self.arrays[it].type)} {it}[] = {{{self.tables[it]}}};" for it in self.tables
        ]
        lines += [*map(self.statement, self.program.body.args), "return 0;"]
        body = indent("\n".join(lines), "    ")
        return f"int64_t {self.program.name}({self.parameters()}) {{\n{body}\n}}\n"

    def parameters(self) -> str:
        arrays = [f"{self.spell(each.type)} *{'restrict ' * each.apart}{each.name}" for each in self.program.parameters]
        return ", ".join(arrays + [f"{self.spell(self.program.index_type)} {each}" for each in SCALARS])

    def form(self, node: Node) -> str:
        return SPELLINGS[node.op].c

    def spell(self, type: Type) -> str:
        return {F32: "float", F64: "double"}.get(type) or f"{'u' * (type.kind == 'u')}int{type.bits}_t"

    def is_cast(self, node: Node) -> bool:
        if node.op not in SPELLINGS or node.op == "cast" or node.type.kind not in ("i", "u"):
            return False
        return node.type.bits < 32 or (node.type.kind == "i" and "{wrap}" in self.form(node))

    def constant(self, node: Node) -> str:
        if node.type.is_float:
            return repr(node.value) + "f" * (node.type == F32)
        suffix = "u" * (node.type.kind == "u" and node.type.bits >= 32) + "l" * (node.type.bits == 64)
        is_least = node.type in (I32, I64) and node.value == -(1 << node.type.bits - 1)
        return f"INT{node.type.bits}_MIN" if is_least else f"{node.value}{suffix}"

    def load(self, array: Array, index: tuple[Node, ...]) -> str:
        at = self._flat(array, index)
        return f"LOAD({array.name}, {at})" if self.checked and not array.local else f"{array.name}[{at}]"

    def store(self, array: Array, index: tuple[Node, ...], value: str) -> str:
        if self.checked and not array.local:
            return f"STORE({array.name}, {self._flat(array, index)}, {value});"
        return f"{self.load(array, index)} = {value};"

    def _flat(self, array: Array, index: tuple[Node, ...]) -> str:
        if len(index) == 1:
            return self.expression(index[0])
        return f"{self.operand(index[0])} * {array.columns} + {self.operand(index[1])}"


class Python(_Printer):
    """The checked spelling is compiled with `boundscheck`, and raises IndexError if it does not end."""

    step, nothing, cast = f"steps += 1\nif steps > {STEPS}:\n    raise IndexError", "pass", "{}({})"

    def function(self) -> str:
        program, arrays = self.program, self.program.parameters
        lines = ["steps = 0"] * self.checked + [f"n = len({program.count_from})"] * bool(program.count_from)
        lines += [f"m = {each.name}.shape[1]" for each in arrays if each.columns == "m" and "m" in program.names][:1]
        lines += [f"{each.name} = {VIEWS[each.view].format(each.name)}" for each in arrays if each.view]
        lines += [f"{name} = {self.constant(Node('constant', (), type))}" for name, type in self.variables]
        lines += [self.statement(Node("clear", name=each.name)) for each in self.scratch]
        lines += [f"{it} = np.array([{self.tables[it]}], {self.spell(self.arrays[it].type)})" for it in self.tables]
        lines += [*map(self.statement, program.body.args), "return 0"]
        body = indent("\n".join(lines), "    ")
        return f"def {program.name}({', '.join([*(each.name for each in arrays), *SCALARS])}):\n{body}\n"

    def form(self, node: Node) -> str:
        return SPELLINGS[node.op].python

    def spell(self, type: Type) -> str:
        return type.name

    def is_cast(self, node: Node) -> bool:
        return (
            node.op in SPELLINGS and node.op not in ("cast", "select") and node.type not in (I64, F32, F64, CONDITION)
        )

    def constant(self, node: Node) -> str:
        text = repr(float(node.value) if node.type.is_float else node.value)
        return text if node.type in (I64, F64) else f"{node.type.name}({text})"

    def load(self, array: Array, index: tuple[Node, ...]) -> str:
        return f"{array.name}[{', '.join(map(self.expression, index))}]"

    def store(self, array: Array, index: tuple[Node, ...], value: str) -> str:
        return f"{self.load(array, index)} = {value}"
