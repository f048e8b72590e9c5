"""Modules of any size, in the shapes that make vectorizers slow. Each function takes a number of instructions."""

import random


def _function(lines, name="f", parameters="ptr noalias %out, ptr noalias %a, ptr noalias %b"):
    return "\n".join([f"define void @{name}({parameters}) {{", "entry:", *lines, "ret void", "}", ""])


def _load(name, type, base, index):
    return [
        f"%{name}.p = getelementptr inbounds {type}, ptr %{base}, i64 {index}",
        f"%{name} = load {type}, ptr %{name}.p",
    ]


def _store(name, type, index):
    return [f"%{name}.q = getelementptr inbounds {type}, ptr %out, i64 {index}", f"store {type} %{name}, ptr %{name}.q"]


def _lane(n):
    """out[n] = a[n] * b[n] + a[n]: eight instructions."""
    arithmetic = [f"%m{n} = fmul float %x{n}, %y{n}", f"%s{n} = fadd float %m{n}, %x{n}"]
    return [
        *_load(f"x{n}", "float", "a", n),
        *_load(f"y{n}", "float", "b", n),
        *arithmetic,
        *_store(f"s{n}", "float", n),
    ]


def block(size):
    """One block, all of which vectorizes."""
    return _function(line for n in range(size // 8) for line in _lane(n))


def overlapping(size):
    """The same through pointers that may overlap."""
    return block(size).replace(" noalias", "")


def tangle(size):
    """One block of random arithmetic on recent values, with loads and stores in between."""
    rng, lines, recent = random.Random(0), _load("v0", "i32", "a", 0), ["v0"]
    while len(lines) < size:
        name, kind = f"v{len(lines)}", rng.random()
        if kind < 0.15:
            lines += _load(name, "i32", rng.choice("ab"), len(lines) // 8 + rng.randrange(4))
        else:
            operation = rng.choice(["add", "sub", "mul", "xor", "and"])
            lines.append(f"%{name} = {operation} i32 %{recent[-1]}, %{rng.choice(recent[-12:])}")
        if kind > 0.85:
            lines += _store(name, "i32", len(lines) // 12)
        recent.append(name)
    return _function(lines)


def calls(size):
    """Calls that each take 1,024 loads."""
    width, lines = min(1024, size // 2), []
    for call in range(size // (2 * width)):
        names = [f"x{call}.{n}" for n in range(width)]
        lines += [line for n, name in enumerate(names) for line in _load(name, "i32", "a", call * width + n)]
        lines.append(f"call void (...) @take({', '.join(f'i32 %{name}' for name in names)})")
    return _function(lines) + "declare void @take(...)\n"


def chains(size):
    """Four long dependence chains, side by side, that end in adjacent stores."""
    lines, steps = [], size // 4
    for lane in range(4):
        lines += _load(f"c{lane}.0", "float", "a", lane)
        for n in range(steps):
            lines.append(f"%c{lane}.{n + 1} = {('fmul', 'fadd')[n % 2]} float %c{lane}.{n}, {n % 7 + 2}.0")
        lines += _store(f"c{lane}.{steps}", "float", lane)
    return _function(lines)


def powers(size):
    """The same with squares, whose polynomials double at each step."""
    lines, steps = [], size // 4
    for lane in range(4):
        lines += _load(f"c{lane}.0", "i32", "a", lane)
        for n in range(steps):
            other = f"%c{lane}.{n}" if n % 8 else "1"
            lines.append(f"%c{lane}.{n + 1} = {'mul' if n % 8 else 'add'} i32 %c{lane}.{n}, {other}")
        lines += _store(f"c{lane}.{steps}", "i32", lane)
    return _function(lines)


def _folded(size, step):
    lines, count = _load("r0", "i32", "b", 0), size // (2 + len(step(0)))
    for n in range(count):
        lines += [*_load(f"x{n}", "i32", "a", n), *step(n)]
    return _function([*lines, *_store(f"r{count}", "i32", 0)])


def total(size):
    """One long sum."""
    return _folded(size, lambda n: [f"%r{n + 1} = add i32 %r{n}, %x{n}"])


def extrema(size):
    """Minima and maxima, as compares and selects, nested in one another."""
    return _folded(
        size,
        lambda n: [
            f"%c{n} = icmp {('slt', 'sgt')[n // 5 % 2]} i32 %r{n}, %x{n}",
            f"%r{n + 1} = select i1 %c{n}, i32 %r{n}, i32 %x{n}",
        ],
    )


def blocks(size):
    """Thousands of small blocks, each of which vectorizes or is jumped over."""
    lines = []
    for n in range(size // 36):
        lines += [f"%c{n} = icmp ult i32 %k, {n}", f"br i1 %c{n}, label %then{n}, label %next{n}", f"then{n}:"]
        lines += [*(line for lane in range(4) for line in _lane(4 * n + lane)), f"br label %next{n}", f"next{n}:"]
    return _function(lines, parameters="ptr noalias %out, ptr noalias %a, ptr noalias %b, i32 %k")


def functions(size):
    """Many small functions."""
    return "".join(
        _function((line for lane in range(4) for line in _lane(n + lane)), f"f{n}") for n in range(size // 33)
    )


def _loop(n, body, before):
    """It runs `body`, which may have blocks of its own, for each %i<n> below %n."""
    return [
        *(f"br label %head{n}", f"head{n}:", f"%i{n} = phi i64 [0, %{before}], [%j{n}, %latch{n}]"),
        *body,
        *(f"br label %latch{n}", f"latch{n}:", f"%j{n} = add nuw nsw i64 %i{n}, 1", f"%e{n} = icmp eq i64 %j{n}, %n"),
        *(f"br i1 %e{n}, label %after{n}, label %head{n}", f"after{n}:"),
    ]


def _element(name, index):
    """out[index] = a[index] * 3: five instructions."""
    return [*_load(f"{name}.x", "i32", "a", index), f"%{name} = mul i32 %{name}.x, 3", *_store(name, "i32", index)]


_WITH_COUNT = "ptr noalias %out, ptr noalias %a, i64 %n"


def loops(size):
    """Many loops in one function, each of which vectorizes."""
    each = (_loop(n, _element(f"v{n}", f"%i{n}"), f"after{n - 1}" if n else "entry") for n in range(size // 11))
    return _function((line for lines in each for line in lines), parameters=_WITH_COUNT)


def branches(size):
    """One loop with a long series of branches on its data."""
    body = _load("v0", "i32", "a", "%i0")
    for n in range(size // 6):
        body += [f"%c{n} = icmp sgt i32 %v{n}, {n}", f"br i1 %c{n}, label %then{n}, label %next{n}", f"then{n}:"]
        body += [f"%w{n} = xor i32 %v{n}, {n + 1}", f"%u{n} = mul i32 %w{n}, 3", f"br label %next{n}", f"next{n}:"]
        body.append(f"%v{n + 1} = phi i32 [%v{n}, %{f'next{n - 1}' if n else 'head0'}], [%u{n}, %then{n}]")
    return _function(_loop(0, body + _store(f"v{size // 6}", "i32", "%i0"), "entry"), parameters=_WITH_COUNT)


def nest(size):
    """Loops inside one another, one for each 100 instructions of `size`."""
    lines = []
    for n in reversed(range(size // 100)):
        lines = _loop(n, _element(f"v{n}", f"%i{n}") + lines, f"head{n - 1}" if n else "entry")
    return _function(lines, parameters=_WITH_COUNT)


def named_types(size):
    """A chain of types, each of which holds the one before. Every hundredth has a function that steps over it."""
    chain = ["%t0 = type { i32 }\n", *(f"%t{n + 1} = type {{ i32, %t{n} }}\n" for n in range(size // 2))]
    steps = ([f"%at = getelementptr %t{n}, ptr %a, i64 1", *_element("v", 0)] for n in range(0, size // 2, 100))
    return "".join([*chain, *(_function(lines, f"f{n}") for n, lines in enumerate(steps))])


SHAPES = {
    each.__name__: each
    for each in (
        *(block, overlapping, tangle, calls, chains, powers, total, extrema, blocks, functions),
        *(loops, branches, nest, named_types),
    )
}
