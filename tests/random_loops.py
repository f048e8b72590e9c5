"""Seeded C loop nests with records, branches, inner loops, chains and scattered accesses."""

import random

_OPERATORS = {
    "float": ["({} + {})", "({} - {})", "({} * {} * 0.125f)", "({} / (__builtin_fabsf({}) + 1))"],
    "double": ["({} + {})", "({} - {})", "({} * {} * 0.125)", "({} / (__builtin_fabs({}) + 1))"],
    "unsigned": ["({} + {})", "({} - {})", "({} * {})", "({} ^ {} >> 3)", "({} / 7 + {})"],
    "unsigned char": ["({} + {})", "({} - {})", "(({} & 255) * ({} & 255) / 255)", "({} >> 2 | {})"],
    "short": ["({} + {})", "({} - {})", "((short){} * (short){} >> 9)", "({} / 3 + {})"],
}


class _Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.type = rng.choice([*_OPERATORS, "float", "double"])
        self.strides = {name: rng.choice([1, 1, 2, 3, 4, 5, 8, -1, -3, "m"]) for name in "abo"}
        self.counters = []
        self.variables = ["x", "y", *["s"] * (rng.random() < 0.15), *["p", "q"] * (rng.random() < 0.4)]

    def element(self, name):
        rng, stride = self.rng, self.strides[name]
        if rng.random() < 0.06:
            return f"{name}[{rng.choice(['2', 'at[i] & 15', *self.counters])}]"
        fields = 3 if stride == "m" else abs(stride) + (rng.random() < 0.15)
        return f"{name}[i * {stride} + {rng.choice([rng.randrange(fields)] * 2 + self.counters)}]"

    def value(self, depth):
        rng = self.rng
        if not depth:
            return rng.choice(self.variables) if rng.random() < 0.4 else self.element(rng.choice("aaabbbo"))
        if rng.random() < 0.1:
            return f"({self.test()} ? {self.value(depth - 1)} : {self.value(0)})"
        return rng.choice(_OPERATORS[self.type]).format(self.value(depth - 1), self.value(rng.randrange(depth)))

    def test(self):
        return self.rng.choice([f"{self.value(0)} < {self.value(0)}"] * 4 + ["m > 3", "i % 3"])

    def statements(self, depth):
        return " ".join(self.statement(depth) for _ in range(self.rng.randint(1, 3)))

    def exit(self):
        """Only a table of known extent may be read ahead of it."""
        leave = self.rng.choice(["return s + p;", "break;"])
        return self.rng.choice(
            [
                f"if (marks[i + 1] == m + 9) {leave}",
                f"o[i * {self.strides['o']}] = m; if (marks[2 * i] > m + 12) {leave}",
                f"if (marks[i] & 1) {{ if (marks[marks[i + 3]] == 11) {leave} }}",
                "for (long k = 0; k < m; k++) if (marks[i + k] == m + 12) return s;",
            ]
        )

    def statement(self, depth):
        rng = self.rng
        kind = rng.choice(["set", "set", "store", "store", "sum"] + ["if", "else", "loop"] * bool(depth))
        if kind in ("if", "else"):
            otherwise = f" else {{ {self.statements(depth - 1)} }}" * (kind == "else")
            return f"if ({self.test()}) {{ {self.statements(depth - 1)} }}{otherwise}"
        if kind == "loop":
            self.counters.append(k := f"k{depth}")
            leave = f"if ({self.test()}) {rng.choice(['break', 'continue'])};" * (rng.random() < 0.3)
            body = f"{leave} x = {self.value(2)}; {self.statements(depth - 1) * (rng.random() < 0.5)}"
            self.counters.pop()
            return f"for (long {k} = 0; {k} < {rng.choice(['m', 'm', '(at[i] & 3)', '(i & 3)'])}; {k}++) {{ {body} }}"
        target = {"set": f"{rng.choice('xy')} =", "store": f"{self.element('o')} =", "sum": "s +="}[kind]
        return f"{target} {self.value(rng.randint(1, 3))};"


def random_loop(seed, count=None):
    """The source of `T f(T *o, T *a, T *b, int *at, n, m)`, for n up to 40; and whether its arrays may overlap.

    With a small `count` of iterations, clang leaves no loop."""
    writer = _Writer(seed)
    rng = writer.rng
    restrict, counter = rng.choice(["restrict", ""]), rng.choice(["int", "long"])
    head = rng.choice(
        ["i = 0; i < n; i++"] * 3 + ["i = n - 1; i >= 0; i--", "i = 1; i < n; i += 2", "i = 0; i < 24; i++"]
    )
    marks = ", ".join(str(rng.randrange(16)) for _ in range(96))
    source = f"""typedef {writer.type} T;
int marks[96] = {{{marks}}};
T f(T *{restrict} o, T *a, T *b, int *at, {counter} n, {counter} m) {{
  T s = 1, p = 2, q = 3; m &= 7;
  {'_Pragma("unroll")' * bool(count)} for ({counter} {f"i = 0; i < {count}; i++" if count else head}) {{
    {writer.exit() if rng.random() < 0.2 and not count else ""}
    T x = {writer.element("a")}, y = {writer.element("b")};
    {writer.statements(2)}
    {writer.element("o")} = {writer.value(2)} + x;
    q = p; p = {rng.choice(["x", "y", writer.element("a"), writer.value(1)])};
  }}
  return s + q;
}}"""
    return source, not restrict
