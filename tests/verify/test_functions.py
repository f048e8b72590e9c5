"""One function against another. Each case is a signature, the old body, the new body and the verdict."""

import pytest
from unrolled import each, kernel

from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.verify.functions.refinement import check_function

PRELUDE = """
@table = constant [4 x i8] c"\\01\\02\\04\\08"
@counter = global i32 7
@weak = weak constant i32 7
declare void @effect(i32)
declare i32 @source()
declare void @keep(ptr)
declare void @fill(ptr) memory(argmem: write)
"""


def verdict(signature, old, new, new_signature=None, layout="e"):
    modules = [
        Module(exchange.canonical_text(f'target datalayout = "{layout}"\n' + kernel(*parts, after=PRELUDE)))
        for parts in ((signature, old), (new_signature or signature, new))
    ]
    return check_function(modules[0], "f", modules[1], "f")


I8, I8_2, FLOAT, FLOAT_2 = "i8 (i8 %x)", "i8 (i8 %x, i8 %y)", "float (float %x)", "float (float %x, float %y)"
PQ, CHOICE = "i32 (ptr %p, ptr %q)", "i8 (i1 %c, i8 %x, i8 %y)"
DIAMOND = "br i1 %c, label %a, label %b; a:; {}; br label %end; b:; {}; br label %end; end:; {}"
SUM3 = "float (float noundef %x, float noundef %y, float noundef %z)"

# Each of these is right, and wrong when read backwards.
ONE_WAY = {
    "nsw is dropped": (I8_2, "%r = add nsw i8 %x, %y", "%r = add i8 %y, %x"),
    "nuw is dropped": (I8_2, "%r = mul nuw i8 %x, %y", "%r = mul i8 %x, %y"),
    "exact is dropped": (I8, "%r = ashr exact i8 %x, 2", "%r = ashr i8 %x, 2"),
    "disjoint makes or an add": (I8_2, "%r = or disjoint i8 %x, %y", "%r = add i8 %x, %y"),
    "nneg makes zext a sext": ("i16 (i8 %x)", "%r = zext nneg i8 %x to i16", "%r = sext i8 %x to i16"),
    "samesign": ("i1 (i8 %x, i8 %y)", "%r = icmp samesign ult i8 %x, %y", "%r = icmp slt i8 %x, %y"),
    "trunc nuw": (I8, "%t = trunc nuw i8 %x to i4; %r = zext i4 %t to i8", "ret i8 %x"),
    "inbounds is dropped": ("ptr (ptr %p)", "%r = getelementptr inbounds i8, ptr %p, i64 9", "%r = getelementptr i8, ptr %p, i64 9"),
    "nnan": ("i1 (float %x)", "%r = fcmp nnan ord float %x, 0.0", "ret i1 true"),
    "abs of the least value": (I8, "%r = call i8 @llvm.abs(i8 %x, i1 true)", "%r = call i8 @llvm.abs(i8 %x, i1 false)"),
    "undef for poison": ("i8 ()", "ret i8 poison", "ret i8 undef"),
    "a number for undef": ("i8 ()", "ret i8 undef", "ret i8 3"),
    "a freeze is added": (I8, "ret i8 %x", "%r = freeze i8 %x"),
    "an undef input is read once": (I8, "%r = add i8 %x, %x", "%r = shl i8 %x, 1"),
    "or becomes a select": ("i1 (i1 %x, i1 %y)", "%r = or i1 %x, %y", "%r = select i1 %x, i1 true, i1 %y"),
    "a division goes": (I8_2, "%d = udiv i8 %x, %y; ret i8 %x", "ret i8 %x"),
    "a branch becomes a select": (CHOICE, DIAMOND.format("", "", "%r = phi i8 [%x, %a], [%y, %b]"), "%r = select i1 %c, i8 %x, i8 %y"),
    "a division sinks into its branch": (CHOICE, "%d = udiv i8 %x, %y; " + DIAMOND.format("", "", "%r = phi i8 [%d, %a], [0, %b]"), DIAMOND.format("%d = udiv i8 %x, %y", "", "%r = phi i8 [%d, %a], [0, %b]")),
    "an assumption is used": (I8, "%c = icmp eq i8 %x, 3; call void @llvm.assume(i1 %c); ret i8 %x", "ret i8 3"),
    "a load is narrowed": ("i8 (ptr %p)", "%v = load <2 x i8>, ptr %p, align 1; %r = extractelement <2 x i8> %v, i32 0", "%r = load i8, ptr %p"),
    "alignment is lowered": ("i32 (ptr %p)", "%r = load i32, ptr %p, align 16", "%r = load i32, ptr %p, align 4"),
    "a store of what is there goes": ("void (ptr %p)", "%v = load i8, ptr %p; store i8 %v, ptr %p", "%v = load i8, ptr %p"),
    "a fresh alloca holds undef": ("i8 ()", "%p = alloca i8; %r = load i8, ptr %p", "ret i8 5"),
    "padding is undef": ("i8 (ptr %p)", "store { i8, i16 } zeroinitializer, ptr %p; %r = load i8, %p[1]", "store { i8, i16 } zeroinitializer, ptr %p; ret i8 9"),
    "a poison lane is filled": ("<2 x i8> (<2 x i8> %x)", "%r = shufflevector <2 x i8> %x, <2 x i8> poison, <2 x i32> <i32 0, i32 poison>", "ret <2 x i8> %x"),
}  # fmt: skip

RIGHT = {
    "a switch becomes a table": (I8, "switch i8 %x, label %no [i8 0, label %a i8 3, label %b]; a:; ret i8 1; b:; ret i8 8; no:; unreachable", "%i = zext i8 %x to i64; %p = getelementptr i8, ptr @table, i64 %i; %r = load i8, ptr %p"),
    "a narrowed float keeps its sign": ("half (float %x)", "%n = fneg float %x; %r = fptrunc float %n to half", "%t = fptrunc float %x to half; %r = fneg half %t"),
    "floats commute": (FLOAT_2, "%r = fmul float %x, %y", "%r = fmul float %y, %x"),
    "a store is forwarded past a noalias one": ("i32 (ptr noalias %p, ptr %q)", "store i32 1, ptr %p; store i32 2, ptr %q; %r = load i32, ptr %p", "store i32 2, ptr %q; store i32 1, ptr %p; ret i32 1"),
    "readable bytes are read": ("i8 (ptr dereferenceable(4) %p)", "%r = load i8, ptr %p", "%v = load <4 x i8>, ptr %p, align 1; %r = extractelement <4 x i8> %v, i32 0"),
    "a private alloca outlives a call": ("i32 (i32 %x)", "%p = alloca i32; store i32 %x, ptr %p; call void @effect(i32 0); %r = load i32, ptr %p", "call void @effect(i32 0); ret i32 %x"),
    "a constant outlives a call": ("i8 ()", "call void @effect(i32 0); %r = load i8, ptr @table", "call void @effect(i32 0); ret i8 1"),
    "an operand of a call is respelt": ("void ()", "%x = call i32 @source(); %y = mul i32 %x, 4; call void @effect(i32 %y)", "%x = call i32 @source(); %y = shl i32 %x, 2; call void @effect(i32 %y)"),
    "stores in two arms merge": ("void (i1 noundef %c, ptr %p)", DIAMOND.format("store i8 1, ptr %p", "store i8 2, ptr %p", "ret void"), "%v = select i1 %c, i8 1, i8 2; store i8 %v, ptr %p"),
    "a masked store leaves a lane out": ("void (ptr %p)", "store i8 1, %p[0]; store i8 3, %p[2]", "call void @llvm.masked.store(<3 x i8> <i8 1, i8 2, i8 3>, ptr align 1 %p, <3 x i1> <i1 1, i1 0, i1 1>)"),
    "a dot product is narrowed": (
        PQ,
        "%s0 = add i32 0, 0\n" + each(8, "%a$ = load i8, %p[$]; %b$ = load i8, %q[$]; %x$ = zext i8 %a$ to i32; %y$ = zext i8 %b$ to i32; %m$ = mul i32 %x$, %y$; %s$(i + 1) = add i32 %s$, %m$") + "; ret i32 %s8",
        "%a = load <8 x i8>, ptr %p, align 1; %b = load <8 x i8>, ptr %q, align 1; %x = zext <8 x i8> %a to <8 x i16>; %y = zext <8 x i8> %b to <8 x i16>; %m = mul <8 x i16> %x, %y; %w = zext <8 x i16> %m to <8 x i32>; %r = call i32 @llvm.vector.reduce.add(<8 x i32> %w)",
    ),
    "a logical or is frozen": (
        "i1 (i8 %w, i8 %a, i8 %b)",
        "%x = lshr i8 %w, %a; %y = lshr i8 %w, %b; %c = trunc i8 %x to i1; %d = trunc i8 %y to i1; %r = select i1 %c, i1 true, i1 %d",
        "%x = lshr i8 %w, %a; %y = lshr i8 %w, %b; %c = trunc i8 %x to i1; %d = trunc i8 %y to i1; %e = freeze i1 %c; %f = freeze i1 %d; %r = or i1 %e, %f",
    ),
}  # fmt: skip

WRONG = {
    "0.0 is not neutral": (FLOAT, "%r = fadd float %x, 0.0", "ret float %x"),
    "a copied NaN keeps its bits": (FLOAT, "ret float %x", "%r = fmul float %x, 1.0"),
    "a strict sum is regrouped": (SUM3, "%s = fadd float %x, %y; %r = fadd float %s, %z", "%s = fadd float %y, %z; %r = fadd float %x, %s"),
    "a narrowed float loses its sign": ("half (float %x)", "%n = fneg float %x; %r = fptrunc float %n to half", "%r = fptrunc float %x to half"),
    "one value in four billion": ("i1 (i32 %x)", "%m = mul i32 %x, 77; %r = icmp eq i32 %m, 123456789", "ret i1 false"),
    "a store is forwarded past an overlap": (PQ, "store i32 1, ptr %p; store i32 2, ptr %q; %r = load i32, ptr %p", "store i32 1, ptr %p; store i32 2, ptr %q; ret i32 1"),
    "a store is lost": ("void (ptr %p)", "store i8 1, %p[0]; store i8 2, %p[1]", "store i8 1, %p[0]"),
    "a stored bit differs": ("void (ptr %p)", "store i1 true, ptr %p", "store i1 false, ptr %p"),
    "a store becomes unconditional": ("void (i1 %c, ptr %p)", DIAMOND.format("store i8 1, ptr %p", "", "ret void"), "store i8 1, ptr %p"),
    "a variable is taken for a constant": ("i32 ()", "%r = load i32, ptr @counter", "ret i32 7"),
    "a weak constant is folded": ("i32 ()", "%r = load i32, ptr @weak", "ret i32 7"),
    "a store passes a call": ("void (ptr %p)", "store i8 1, ptr %p; call void @effect(i32 0)", "call void @effect(i32 0); store i8 1, ptr %p"),
    "a load passes a call": ("i8 (ptr %p)", "call void @effect(i32 0); %r = load i8, ptr %p", "%r = load i8, ptr %p; call void @effect(i32 0)"),
    "a division passes a call that may not return": (I8_2, "call void @effect(i32 0); %r = udiv i8 %x, %y", "%r = udiv i8 %x, %y; call void @effect(i32 0)"),
    "calls change places": ("void ()", "call void @effect(i32 1); call void @effect(i32 2)", "call void @effect(i32 2); call void @effect(i32 1)"),
    "null may be accessed": ("i1 (ptr %p) null_pointer_is_valid", "%v = load i8, ptr %p; %r = icmp eq ptr %p, null", "ret i1 false"),
}  # fmt: skip

LOOP = "entry:; br label %l; l:; %i = phi i8 [0, %entry], [%r, %l]; %r = add {} i8 %i, 1; %c = icmp ult i8 %r, %x; br i1 %c, label %l, label %e; e:; ret i8 %r"
NOT_DECIDED = {
    "the calls differ": ("void ()", "call void @effect(i32 1)", "ret void"),
    "variable size": (I8, "%p = alloca i8, i8 %x; ret i8 0", "ret i8 0"),
    "not modelled": ("<vscale x 2 x i8> (<vscale x 2 x i8> %x)", "%r = add <vscale x 2 x i8> %x, %x", "ret <vscale x 2 x i8> %x"),
    "sin on float": ("float ()", "%r = call float @llvm.sin(float 0.0)", "ret float 0.0"),
    "the address of an alloca": ("i1 (ptr %p)", "%a = alloca i8; %b = getelementptr i8, ptr %a, i64 1; %r = icmp eq ptr %b, %p", "ret i1 false"),
    "what a call": ("void (ptr %p)", "store i32 1, ptr @counter; call void @fill(ptr null)", "call void @fill(ptr null); store i32 1, ptr @counter"),
    "different paths": ("void (i1 %c)", DIAMOND.format("call void @effect(i32 1)", "call void @effect(i32 2)", "ret void"), "%n = xor i1 %c, true; " + DIAMOND.replace("%c", "%n").format("call void @effect(i32 2)", "call void @effect(i32 1)", "ret void")),
    "fast-math flag": (FLOAT_2, "%r = fadd float %x, %y", "%r = fadd reassoc float %x, %y"),
}  # fmt: skip


@pytest.mark.parametrize("name", ONE_WAY)
def test_refinement_has_a_direction(name):
    signature, old, new = ONE_WAY[name]
    assert verdict(signature, old, new) == ("proved", "")
    assert verdict(signature, new, old).status == "refuted"


@pytest.mark.parametrize("name", RIGHT)
def test_right(name):
    assert verdict(*RIGHT[name]) == ("proved", "")


@pytest.mark.parametrize("name", WRONG)
def test_wrong(name):
    assert (found := verdict(*WRONG[name])).status == "refuted", found


@pytest.mark.parametrize("reason", NOT_DECIDED)
def test_what_is_not_modelled_is_named(reason):
    found = verdict(*NOT_DECIDED[reason])
    assert found.status == "undecided" and reason in found.detail


def test_noundef_lets_an_input_be_read_twice():
    assert verdict("i8 (i8 noundef %x)", "%r = shl i8 %x, 1", "%r = add i8 %x, %x").proved
    assert "i8 %x = undef" in verdict(I8, "%r = shl i8 %x, 1", "%r = add i8 %x, %x").detail


def test_fast_math_proofs_are_told_apart():
    old, new = (text.replace("fadd", "fadd reassoc nsz") for text in WRONG["a strict sum is regrouped"][1:])
    assert verdict(SUM3, old, new).status == "proved-fast-math"
    assert verdict(SUM3, old, new.replace("%y, %z", "%y, %y")).status == "refuted"


@pytest.mark.parametrize(("layout", "first"), [("e", 2), ("E", 1)])
def test_byte_order(layout, first):
    old = "store i16 258, ptr %p; %r = load i8, ptr %p"
    for byte in (1, 2):
        found = verdict("i8 (ptr %p)", old, f"store i16 258, ptr %p; ret i8 {byte}", layout=layout)
        assert found.status == ("proved" if byte == first else "refuted")


@pytest.mark.parametrize(
    ("signature", "status"),
    [
        ("i32 (ptr readonly captures(none) %p, ptr %q) nounwind memory(argmem: readwrite)", "proved"),
        ("i32 (ptr nonnull %p, ptr %q)", "proved"),
        ("i32 (ptr align 64 %p, ptr %q)", "refuted"),
        ("noundef i32 (ptr %p, ptr %q)", "refuted"),
        ("i32 (ptr noalias %p, ptr %q)", "undecided"),
        ("i32 (ptr %p, ptr readonly %q)", "undecided"),
        ("i32 (ptr %p, ptr %q) memory(read)", "undecided"),
        ("fastcc i32 (ptr %p, ptr %q)", "undecided"),
        ("i32 (ptr %p, ptr %q, i8 %more)", "undecided"),
    ],
)
def test_new_attributes_are_not_taken_on_trust(signature, status):
    body = "store i32 1, ptr %q; %v = load i32, ptr %p; ret i32 %v"
    assert verdict(PQ, body, body, signature).status == status


def test_type_based_aliasing_gives_no_false_alarm():
    tags = '\n!0 = !{!"root"}\n!1 = !{!"int", !0}\n!2 = !{!"float", !0}\n!3 = !{!1, !1, i64 0}\n!4 = !{!2, !2, i64 0}'
    first, second = "store i32 1, ptr %p, !tbaa !3", "store float 2.0, ptr %q, !tbaa !4"
    old, new = (
        Module(exchange.canonical_text(kernel("void (ptr %p, ptr %q)", *lines, after=tags)))
        for lines in ((first, second), (second, first))
    )
    assert check_function(old, "f", new, "f").status == "undecided"


def test_an_unchanged_function_is_proved_whatever_it_holds():
    assert verdict(I8, LOOP.format(""), LOOP.format("").replace("%i", "%index")) == ("proved", "unchanged")
    assert not verdict(I8, LOOP.format(""), LOOP.format("nsw")).proved


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("@g = constant i32 1\n%T = type { i32 }", "@g = constant i32 2\n%T = type { i32 }"),
        ("@g = constant [2 x i32] [i32 1, i32 2]\n%T = type { [0 x i32] }", "@g = constant [2 x i32] [i32 1, i32 2]\n%T = type { i32 }"),
    ],
)  # fmt: skip
def test_the_same_text_is_not_unchanged_if_what_it_names_differs(before, after):
    code = kernel("i32 (i64 %i)", "%p = getelementptr %T, ptr @g, i64 %i; %r = load i32, ptr %p")
    old, new = (Module(exchange.canonical_text(f"{each}\n{code}")) for each in (before, after))
    assert not check_function(old, "f", new, "f").proved
