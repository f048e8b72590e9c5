"""Each idiom is right, and the back end makes the one instruction of it."""

import subprocess

import pytest
from support import AARCH64, X86
from unrolled import chain, each, kernel, names


def widened(lanes, type, extension):
    return each(
        lanes,
        f"%p$ = load {type}, %a[$]; %q$ = load {type}, %b[$]; %x$ = {extension} {type} %p$ to i32; %y$ = {extension} {type} %q$ to i32",
    )


def stored(type, extension, steps, result):
    body = each(16, f"{steps}; %n$ = trunc i32 %z$ to {result}; store {result} %n$, %out[$]")
    return kernel("void (ptr noalias %out, ptr noalias %a, ptr noalias %b)", widened(16, type, extension), body)


def summed(type, extension, steps):
    return kernel(
        "i32 (ptr %a, ptr %b)", widened(16, type, extension), each(16, steps), chain("add", "i32", names("%z", 16))
    )


CLAMP = "%s$ = add i32 %x$, %y$; %l$ = call i32 @llvm.smax(i32 %s$, i32 0); %z$ = call i32 @llvm.smin(i32 %l$, i32 255)"
IDIOMS = {
    "absolute differences": (
        summed("i8", "zext", "%d$ = sub i32 %x$, %y$; %z$ = call i32 @llvm.abs(i32 %d$, i1 true)"),
        "psadbw",
        "uab",
    ),
    "dot product": (summed("i16", "sext", "%z$ = mul i32 %x$, %y$"), "pmaddwd", "smlal"),
    "rounding average": (
        stored("i8", "zext", "%s$ = add i32 %x$, %y$; %t$ = add i32 %s$, 1; %z$ = lshr i32 %t$, 1", "i8"),
        "pavgb",
        "urhadd",
    ),
    "high product": (stored("i16", "sext", "%m$ = mul i32 %x$, %y$; %z$ = ashr i32 %m$, 16", "i16"), "pmulhw", "smull"),
    "saturating pack": (stored("i16", "sext", CLAMP, "i8"), "packus", "qxt"),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_results_are_kept(slp, name):
    assert "load <" in slp(IDIOMS[name][0])


@pytest.mark.parametrize("triple", [X86, AARCH64])
@pytest.mark.parametrize("name", IDIOMS)
def test_the_back_end_matches(slp, clang, name, triple):
    ir, on_x86, on_neon = IDIOMS[name]
    command = [
        clang,
        f"--target={triple}",
        *["-march=x86-64-v3"] * (triple == X86),
        "-O3",
        "-Xclang",
        "-disable-llvm-passes",
    ]
    assembly = subprocess.check_output(
        [*command, "-w", "-S", "-o-", "-xir", "-"], input=slp(ir, False, triple=triple), text=True
    )
    assert (on_x86 if triple == X86 else on_neon) in assembly


@pytest.mark.parametrize(
    "ir",
    [
        stored("i8", "sext", "%s$ = add i32 %x$, %y$; %t$ = add i32 %s$, 1; %z$ = lshr i32 %t$, 1", "i8"),
        stored("i8", "zext", "%s$ = add i32 %x$, %y$; %t$ = add i32 %s$, 2; %z$ = lshr i32 %t$, 1", "i8"),
        stored("i16", "sext", CLAMP.replace("255", "254"), "i8"),
        summed("i8", "sext", "%d$ = sub i32 %x$, %y$; %z$ = call i32 @llvm.abs(i32 %d$, i1 true)"),
        summed("i16", "zext", "%z$ = mul i32 %x$, %y$"),
    ],
    ids=["signed average", "other rounding", "other limit", "signed differences", "unsigned products"],
)
def test_near_misses_keep_their_results(slp, ir):
    assert "load <" in slp(ir)
