"""Whatever can differ between two modules, besides their instructions.

Each case is one text, in which `<<old|new>>` marks what differs, and `; ` ends a line.
"""

import re

import pytest
from support import optimize
from unrolled import each, kernel

from lanewise.ir.module import Module
from lanewise.ir.rewrite import Rewrite
from lanewise.llvm import exchange
from lanewise.verify.changes.rewrites import check_rewrite
from lanewise.verify.functions.refinement import check_function

METADATA = """
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!10 = distinct !{!10}
!11 = distinct !{!11, !10}
!12 = distinct !{!12, !10}
!20 = distinct !{!20}
!21 = distinct !{!21}
"""
SHORTHAND = {
    "CHAR": "!tbaa !{!1, !1, i64 0}",
    "INT": "!tbaa !{!2, !2, i64 0}",
    "FLOAT": "!tbaa !{!3, !3, i64 0}",
    "FIRST": "!tbaa !{!4, !2, i64 0}",
    "SECOND": "!tbaa !{!4, !2, i64 4}",
    "PURE": "memory(none) nounwind willreturn",
    "FLUSH": '"denormal-fp-math"="preserve-sign,preserve-sign"',
    "TOUCH": "<<|%unused = add i8 1, 2>>",  # so that the function is not unchanged
    "LOOP": "br label %l; l:; br i1 true, label %e, label %l; e:",  # so that it can be proved only as unchanged
}


def module(text, side):
    text = re.sub(r"\b[A-Z]{3,}\b", lambda word: SHORTHAND.get(word[0], word[0]), text)
    text = re.sub(r"<<(.*?)\|(.*?)>>(?!>)", lambda both: both[1 + side], text).replace("; ", "\n")
    return Module(exchange.canonical_text(text + METADATA))


def verdict(text):
    return check_function(module(text, 0), "f", module(text, 1), "f")


def call(declaration, site, signature="ptr %p, i8 %x", attributes=""):
    return f"declare {declaration}; define void @f({signature}) {attributes} {{ TOUCH; {site}; ret void }}"


def accesses(*lines):
    return "define i32 @f(ptr %p, ptr %q, i1 noundef %c) { TOUCH; " + "; ".join(lines) + "; ret i32 %r }"


def header(text, body="ret void"):
    return f"define {text} {{ TOUCH; {body} }}"


def reads(definitions):
    return definitions + "; define i8 @f(i64 %i) { TOUCH; %p = getelementptr i8, ptr @g, i64 %i; %r = load i8, ptr %p; ret i8 %r }"  # fmt: skip


def compares(definitions, result="false"):
    return definitions + f"; define i1 @f() {{ %r = icmp eq ptr @g, @h; ret i1 <<%r|{result}>> }}"


IS_ZERO = "<<%r = call i1 @llvm.is.fpclass({0} %x, i32 96)|%r = fcmp oeq {0} %x, 0.0>>; ret i1 %r"

NEVER_PROVED = {
    # metadata
    "another type's tag": accesses("store i32 1, ptr %p, INT", "%r = load i32, ptr %q, <<INT|FLOAT>>"),
    "tags change places": accesses("store i32 1, ptr %p, <<INT|FLOAT>>", "%r = load i32, ptr %q, <<FLOAT|INT>>"),
    "a narrower tag": accesses("store i32 1, ptr %p, INT", "%r = load i32, ptr %q, <<CHAR|INT>>"),
    "a tag gains a struct": accesses("store i32 1, ptr %p, FIRST", "%r = load i32, ptr %q, <<INT|SECOND>>"),
    "a tag becomes constant": accesses("%r = load i32, ptr %q, !tbaa !{!2, !2, i64 0<<|, i64 1>>}"),
    "a tag leaves its branch": accesses("%r = load i32, ptr %q<<|, INT>>", "br i1 %c, label %a, label %b; a:; %v = load i32, ptr %q, INT; br label %b; b:"),
    "a load's tag goes to a store": accesses("%r = load i32, ptr %q, INT", "store i32 1, ptr %q<<|, INT>>"),
    "two roots become one": accesses("store i32 1, ptr %p, !tbaa !{!30, !30, i64 0}", "%r = load i32, ptr %q, !tbaa !{!31, !31, i64 0}") + '; !30 = !{!"a", !20, i64 0}; !31 = !{!"b", <<!21|!20>>, i64 0}',
    "an access leaves a scope": accesses("store i32 1, ptr %p, !alias.scope !{!11}", "%r = load i32, ptr %q, !noalias !{<<!12|!11>>}"),
    "an access is in fewer scopes": accesses("store i32 1, ptr %p, !alias.scope !{!11<<, !12|>>}", "%r = load i32, ptr %q, !noalias !{!11}"),
    "a call leaves a scope": "declare void @g(); " + accesses("%r = load i32, ptr %p, !alias.scope !{!11}, !noalias !{!12}", "call void @g()<<|, !noalias !{!11}>>"),
    "an access joins the scope that a call avoids": "declare void @g(); " + accesses("call void @g(), !noalias !{!11}", "%r = load i32, ptr %p, !alias.scope !{<<!12|!11>>}"),
    "a volatile load gains a tag": accesses("store i32 1, ptr %p, INT", "%r = load volatile i32, ptr %q<<|, FLOAT>>"),
    "a second invariant load": accesses("%v = load i32, ptr %p, !invariant.load !{}", "%r = load i32, ptr %q<<|, !invariant.load !{}>>"),
    "an invariant group": accesses("store i32 1, ptr %p, !invariant.group !{}", "%r = load i32, ptr %q<<|, !invariant.group !{}>>"),
    "a narrower range": accesses("%r = load i32, ptr %q, !range !{i32 0, i32 <<9|8>>}"),
    "an address space is ruled out": accesses("%r = load i32, ptr %q<<|, !noalias.addrspace !{i32 5, i32 6}>>"),
    "metadata of an unknown kind": accesses("%r = load i32, ptr %q<<|, !mine !{}>>"),
    "a looser division": header("float @f(float %x)", "%r = fdiv float 1.0, %x<<|, !fpmath !{float 2.5}>>; ret float %r"),
    "a still looser division": header("float @f(float %x)", "%r = fdiv float 1.0, %x, !fpmath !{float <<1.0|2.5>>}; ret float %r"),
    "a list of callees": call("void @g()", "call void %p()<<|, !callees !{ptr @g}>>"),
    "a store does not capture": header("void @f(ptr %p, ptr %q)", 'store ptr %p, ptr %q<<|, !captures !{!"address"}>>; ret void'),
    "a rounding mode": header("float @f(float %x) strictfp", '%r = call float @llvm.experimental.constrained.fadd.f32(float %x, float 1.0, metadata !"round.<<upward|downward>>", metadata !"fpexcept.strict") strictfp; ret float %r'),
    "another register": header("i64 @f()", '%r = call i64 @llvm.read_register.i64(metadata !{!"<<rsp|rbp>>"}); ret i64 %r'),
    # calls
    **{f"a call loses {word}": call("void @g(...)", f"call void (...) @g(ptr <<{word}|>> %p)") for word in ("byval(i64)", "inreg", "nest", "swiftself", "alignstack(16)", '"mine"')},
    **{f"a call gains {word}": call("void @g(ptr)", f"call void @g(ptr <<|{word}>> %p)") for word in ("byval(i64)", "noalias", "readonly", "captures(none)", "nofree", "nonnull", "noundef", "dead_on_return", "initializes((0, 4))")},
    **{f"a callee gains {word}": call(f"void @g(ptr <<|{word}>>)", "call void @g(ptr %p)") for word in ("inreg", "noalias", "readonly", "nonnull", "noundef", "align 8")},
    **{f"a call becomes {word}": call("void @g()", f"call void @g() <<|{word}>>") for word in ("noreturn", "nounwind", "nosync", "memory(read)", "nobuiltin", "returns_twice", '"no-nans-fp-math"="true"', '"a-b"')},
    **{f"a callee becomes {word}": call(f"void @g() <<|{word}>>", "call void @g()") for word in ("noreturn", "nocallback", "convergent", '"a-b"')},
    **{f"a call is no longer {word}": call("void @g()", f"call void @g() <<{word}|>>") for word in ("nobuiltin", "convergent", "returns_twice", "strictfp")},
    "a call loses signext": call("void @g(...)", "call void (...) @g(i8 <<signext|>> %x)"),
    "a copy is less aligned": call("void @g(...)", "call void (...) @g(ptr byval(i64) align <<16|8>> %p)"),
    "a copy of a type that shrinks": "%T = type { <<i64|i8>> }; " + call("void @g(...)", "call void (...) @g(ptr byval(%T) %p)"),
    "a call loses its convention": call("win64cc void @g()", "call <<win64cc|>> void @g()"),
    "a callee changes its convention": call("<<|fastcc>> void @g()", "call void @g()"),
    "a callee becomes weak": call("<<|extern_weak>> void @g()", "call void @g()"),
    "a variadic call becomes plain": call("void @g(i8, ...)", "call void <<(i8, ...)|>> @g(i8 %x)"),
    "musttail goes": "declare void @g(); define void @f() { <<musttail|>> call void @g(); ret void }",
    "notail goes": call("void @g()", "<<notail|>> call void @g()"),
    "a tail call sees an alloca": call("void @g(ptr)", "%a = alloca i8; <<|tail>> call void @g(ptr %a)"),
    "a tail call sees a copied argument": call("void @g(ptr)", "<<|tail>> call void @g(ptr %p)", "ptr byval(i8) %p"),
    "a bundle goes": call("void @g()", 'call void @g() <<[ "deopt"(i8 %x) ]|>>'),
    "a bundle's constant": call("void @g()", 'call void @g() [ "deopt"(i8 <<1|2>>) ]'),
    "an assumed alignment": header("void @f(ptr %p)", 'call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 <<4|8>>) ]; ret void'),
    "a pure call's convention": "declare i8 @g(i8) PURE; " + header("i8 @f(i8 %x)", "%r = call <<|fastcc>> i8 @g(i8 %x); ret i8 %r"),
    "a pure call's extension": "declare i8 @g(...) PURE; " + header("i8 @f(i8 %x)", "%r = call i8 (...) @g(i8 <<signext|zeroext>> %x); ret i8 %r"),
    "a pure call's types": "declare i8 @g(...) PURE; " + header("i8 @f(i32 %x)", "%y = bitcast i32 %x to float; %r = call i8 (...) @g(<<i32 %x|float %y>>); ret i8 %r"),
    "a pure call never returns": "declare i8 @g(i8) PURE; " + header("i8 @f(i8 %x)", "%r = call i8 @g(i8 %x) <<|noreturn>>; ret i8 %r"),
    "a pure callee's range": "declare <<|range(i8 0, 4)>> i8 @g(i8) PURE; " + header("i8 @f(i8 %x)", "%r = call i8 @g(i8 %x); ret i8 %r"),
    "a pure call copies its argument": "declare i8 @g(ptr byval(i8)) PURE; " + header("i8 @f(ptr %p)", "<<store i8 1, ptr %p|>>; %r = call i8 @g(ptr byval(i8) %p); <<|store i8 1, ptr %p>>; ret i8 %r"),
    "a pure call's provenance": header("ptr @f(ptr noundef %p, ptr noundef %q)", "%c = icmp eq ptr %p, %q; %s = select i1 %c, ptr %q, ptr %p; %r = call ptr @llvm.ptrmask(ptr <<%p|%s>>, i64 -8); ret ptr %r"),
    "a call that writes the target's state goes": call("void @g() memory(target_mem0: write) nounwind willreturn", "<<call void @g()|>>"),
    "volatile assembly goes": header("void @f()", '<<call void asm sideeffect "nop", ""() PURE|>>; ret void'),
    "spaces in assembly": header("void @f()", 'call void asm sideeffect ".ascii \\22a <<| >>b\\22", ""(); ret void'),
    "an intrinsic's convention": header("i8 @f(i8 %x)", "%r = call <<|fastcc>> i8 @llvm.smax(i8 %x, i8 1); ret i8 %r"),
    "an intrinsic never returns": header("i8 @f(i8 %x)", "%r = call i8 @llvm.smax(i8 %x, i8 1) <<|noreturn>>; ret i8 %r"),
    "an intrinsic returns its argument": header("i8 @f(i8 %x)", "%r = call i8 @llvm.smax(i8 <<|returned>> %x, i8 1); ret i8 %r"),
    **{f"a masked load is {word}": header("<2 x float> @f(ptr %p)", f"%r = call <<|{word}>> <2 x float> @llvm.masked.load(ptr align 4 %p, <2 x i1> <i1 1, i1 0>, <2 x float> poison); ret <2 x float> %r") for word in ("noundef", "nnan", "nofpclass(nan)")},
    "an atomic ordering": accesses("%r = load atomic i32, ptr %p <<acquire|monotonic>>, align 4"),
    "an atomic scope": accesses('%r = atomicrmw add ptr %p, i32 1 <<|syncscope("singlethread")>> seq_cst'),
    # the function's own header
    **{f"the function becomes {word}": header(f"void @f() <<|{word}>>") for word in ("noreturn", "naked", "speculatable", "strictfp", "null_pointer_is_valid", "sanitize_address", "alignstack(64)", '"mine"', '"no-nans-fp-math"="true"', '"nounwind"', 'section "a"', 'gc "shadow-stack"', "prefix i8 1", "prologue i8 1", "unnamed_addr", "addrspace(1)", "!kcfi_type !{i32 1}")},
    **{f"the function is no longer {word}": header(f"void @f() <<{word}|>>") for word in ("returns_twice", "noredzone", "uwtable", "align 64", '"interrupt"', "convergent")},
    **{f"the function becomes {word}": header(f"<<|{word}>> void @f()") for word in ("internal", "weak", "hidden", "cc 10", "spir_kernel", "aarch64_vector_pcs")},
    **{f"an argument loses {word}": header(f"void @f(ptr <<{word}|>> %p)") for word in ("byval(i8)", "sret(i8)", "inreg", "alignstack(8)", '"mine"')},
    "a copied argument's alignment": header("void @f(ptr byval(i64) align <<32|8>> %p)"),
    "a result loses zeroext": header("<<zeroext|>> i8 @f()", "ret i8 1"),
    "an argument is said to be returned": header("i8 @f(i8 <<|returned>> %x)", "ret i8 1"),
    "an argument that is not read is read": header("void @f(ptr writeonly dereferenceable(1) %p)", "<<|%v = load i8, ptr %p>>; ret void"),
    "memory that is not read is read": "@g = global i8 0; " + header("void @f() memory(none)", "<<|%v = load i8, ptr @g>>; ret void"),
    "a function that may be called back does not recurse": call("void @g() PURE", "call void @g()", attributes="<<|norecurse>>"),
    "a vector is passed in other registers": header('<8 x float> @f(<8 x float> %x) "target-features"="<<+sse2|+avx>>"', "ret <8 x float> %x"),
    "a float is passed in other registers": header('float @f(float %x) "target-features"="+sse2<<|,+soft-float>>"', "ret float %x"),
    "a wide vector becomes legal": call("void @g(<16 x float>)", "call void @g(<16 x float> zeroinitializer)", attributes='"min-legal-vector-width"="<<256|512>>"'),
    # the floating-point environment
    "a denormal equals zero": header("i1 @f(float %x) FLUSH", IS_ZERO.format("float")),
    "a denormal float equals zero": header('i1 @f(float %x) "denormal-fp-math-f32"="ieee,dynamic"', IS_ZERO.format("float")),
    "a denormal equals zero under fast-math": header("i1 @f(float %x) FLUSH", IS_ZERO.format("float").replace("fcmp", "fcmp reassoc")),
    "a denormal constant is folded": header("double @f() FLUSH", "%r = fmul double 0x1, 0x7000000000000000; ret double <<%r|0x2CE0000000000000>>"),
    "a denormal is canonical": header("float @f(float nofpclass(nan) %x) FLUSH", "%r = call float @llvm.canonicalize(float %x); ret float <<%r|%x>>"),
    "a result may be flushed": header('float @f(float nofpclass(nan) %x) "denormal-fp-math"="positive-zero,ieee"', "%r = fmul float %x, 1.0; ret float <<%x|%r>>"),
    "the mode changes": header("float @f(float %x) <<|FLUSH>>", "%r = fmul float %x, 0.5; ret float %r"),
    "rounding may be another": header("float @f() strictfp", "%r = fdiv float 1.0, 3.0; ret float <<%r|0x3FD5555560000000>>"),
    "a NaN is tested where there are none": header('i1 @f(float %x) "no-nans-fp-math"="true"', "<<%r = call i1 @llvm.is.fpclass(float %x, i32 3)|%r = fcmp uno float %x, 0.0>>; ret i1 %r"),
    # the module
    "spaces in a string": reads('@g = constant [6 x i8] c"<<x  y z|x y  z>>"'),
    "a string that looks like debug information": reads('@g = constant [9 x i8] c", !dbg !<<1|2>>"'),
    "a variable's first value": reads("@g = global i8 <<1|2>>"),
    "a constant behind a constant": reads("@h = constant i8 <<1|2>>; @g = constant ptr @h"),
    "an alias of another": reads("@a = global i8 1; @b = global i8 2; @g = alias i8, ptr <<@a|@b>>"),
    "a constant behind an alias": reads("@a = constant i8 <<1|2>>; @g = alias i8, ptr @a"),
    "a variable becomes an alias": reads("@a = global i8 1; @g = <<global i8 1|alias i8, ptr @a>>"),
    "another resolver": "define ptr @a() { ret ptr null }; define ptr @b() { ret ptr @a }; @g = ifunc void (), ptr <<@a|@b>>; " + header("void @f()", "call void @g(); ret void"),
    **{f"a variable becomes {word}": reads(f"@g = <<|{word}>> global i8 1") for word in ("thread_local", "internal", "weak", "unnamed_addr", "externally_initialized")},
    "a variable becomes constant": reads("@g = <<global|constant>> i8 1"),
    "a variable loses alignment": reads("@g = global i8 1, align <<8|1>>"),
    "a variable changes its section": reads('@g = global i8 1, section "<<a|b>>"'),
    "a variable that an atomic names": "@g = global i32 <<1|2>>; " + accesses("%r = atomicrmw add ptr @g, i32 1 seq_cst"),
    "a type in a constant expression": "%T = type { <<i8|i64>> }; " + header("i64 @f()", "ret i64 ptrtoint (ptr getelementptr (%T, ptr null, i32 1) to i64)"),
    "a callee's parameter type": "%T = type { i8 }; %U = type { i64 }; " + call("void @g(i8, <<%T|%U>>)", "store ptr @g, ptr %p"),
    "the function for the first unnamed global": "@0 = global i8 0; " + header("ptr @f()", "ret ptr <<@f|@0>>"),
    "the triple": 'target triple = "x86_64-<<linux|windows>>"; ' + header("void @f()"),
    "the alignment of structs": 'target datalayout = "e<<|-a:64>>"; ' + header("ptr @f(ptr %p)", "%r = getelementptr { i8 }, ptr %p, i64 1; ret ptr %r"),
    "structs are aligned on both sides": 'target datalayout = "e-a:64"; ' + header("ptr @f(ptr %p)", "%r = getelementptr <<{ i8 }|i8>>, ptr %p, i64 1; ret ptr %r"),
    "the module's assembly": 'module asm "g: <<ret|ud2>>"; ' + call("void @g()", "call void @g()"),
    "a module flag": '!llvm.module.flags = !{!30}; !30 = !{i32 1, !"target-abi", !"<<lp64|lp64d>>"}; ' + header("void @f()"),
    "a comdat": "$f = comdat <<any|nodeduplicate>>; " + header("void @f() comdat"),
    "weak variables may be one": compares("@g = weak global i8 0; @h = weak global i8 0"),
    "unnamed constants may be one": compares("@g = unnamed_addr constant i8 0; @h = unnamed_addr constant i8 0"),
    "empty variables may be at one address": compares("@g = global {} {}; @h = global {} {}"),
    "an alias is at its variable's address": compares("@g = global i8 0; @h = alias i8, ptr @g"),
}  # fmt: skip

PROVED = {
    "a tag goes": accesses("store i32 1, ptr %p, INT", "%r = load i32, ptr %q<<, FLOAT|>>"),
    "tags stay": accesses("store i32 1, ptr %p, INT", "%r = load i32, ptr %q, FLOAT"),
    "a wider tag": accesses("%r = load i32, ptr %q, <<SECOND|CHAR>>"),
    "fields are stored together": accesses("%s = getelementptr i32, ptr %p, i64 1; %r = load i32, ptr %q", "<<store i32 0, ptr %p, FIRST; store i32 0, ptr %s, SECOND|store i64 0, ptr %p, align 4, INT>>"),
    "tagged stores in two arms merge": accesses("%r = load i32, ptr %q", "<<br i1 %c, label %a, label %b; a:; store i32 1, ptr %p, INT; br label %e; b:; store i32 1, ptr %p, INT; br label %e; e:|store i32 1, ptr %p, INT>>"),
    "scopes are renumbered": accesses("<<|%v = add i8 1, 1, !annotation !{!\"a\"}>>", "store i32 1, ptr %p, !alias.scope !{!11}", "%r = load i32, ptr %q, !noalias !{!11<<, !12|>>}"),
    "a call keeps its scopes": "declare void @g(); " + accesses("%r = load i32, ptr %p, !alias.scope !{!11}", "call void @g(), !noalias !{!11}"),
    "an invariant load stays": accesses("%r = load i32, ptr %q, !invariant.load !{}"),
    "a loose division stays": header("float @f(float %x)", "%r = fdiv float 1.0, %x, !fpmath !{float 2.5}; ret float %r"),
    "hints come": header("i8 @f(i1 %c) <<|cold noinline optsize>>", "%r = select i1 %c, i8 1, i8 2<<|, !unpredictable !{}>>; ret i8 %r"),
    "promises go": call("void @g(ptr <<nonnull|>>) <<nosync|>>", "call void @g(ptr <<readonly noundef|>> %p)", attributes="<<nosync|>>"),
    "a call repeats what its callee declares": call("void @g(ptr noundef readonly) nosync", "call void @g(ptr <<|noundef readonly>> %p) <<|nosync>>"),
    "a call becomes a tail call": call("void @g(ptr)", "%a = alloca i8; <<|tail>> call void @g(ptr %p)"),
    "conventions and bundles stay": call("fastcc void @g(ptr byval(i8), i8 signext)", 'call fastcc void @g(ptr byval(i8) %p, i8 signext %x) [ "deopt"(i8 %x) ]'),
    "nothing follows a call that never returns": "declare void @g() noreturn; define void @f() { call void @g(); <<ret void|unreachable>> }",
    "a declared range is used": "declare range(i8 0, 4) i8 @g(); " + header("i8 @f()", "%v = call i8 @g(); %r = and i8 %v, 3; ret i8 <<%r|%v>>"),
    "an argument is returned": header("i8 @f(i8 <<|returned>> %x)", "ret i8 %x"),
    "a table is read without memory": "<<|@g = private constant i8 1>>; " + header("i8 @f() memory(none)", "<<ret i8 1|%r = load i8, ptr @g; ret i8 %r>>"),
    "floats commute where denormals are flushed": header("float @f(float %x, float %y) FLUSH", "%r = fmul float <<%x, %y|%y, %x>>; ret float %r"),
    "a double's denormals are kept": header('i1 @f(double noundef %x) "denormal-fp-math-f32"="preserve-sign"', IS_ZERO.format("double")),
    "the default mode is spelt out": header('i1 @f(float noundef %x) "denormal-fp-math"="ieee,ieee"', IS_ZERO.format("float")),
    "a CPU is chosen": header('<8 x float> @f(<8 x float> %x) <<|"target-cpu"="znver4">>', "ret <8 x float> %x"),
    "another CPU": header('float @f(float %x) "target-features"="+sse2<<|,+avx>>"', "ret float %x"),
    "a variable gains alignment": reads("@g = global i8 1, align <<1|16>>"),
    "two variables are at different addresses": compares("@g = global i32 0; @h = global i32 0"),
    "so are two that are defined elsewhere": compares("@g = external global i32; @h = external constant i8"),
    "and their insides": "@g = global i32 0; @h = global i32 0; " + header("i1 @f()", "%p = getelementptr i8, ptr @g, i64 3; %r = icmp eq ptr %p, @h; ret i1 <<%r|false>>"),
    "metadata and groups are renumbered": "<<|define void @e(ptr %p) cold { store i8 0, ptr %p, FLOAT; ret void }>>; define void @f(ptr %p) nounwind { LOOP; store i8 0, ptr %p, INT, !noalias !{!11}; ret void }",
}  # fmt: skip

NEVER_REFUTED = {
    "weak variables": compares("@g = weak global i8 0; @h = weak global i8 0"),
    "functions": compares("declare void @g(); declare void @h()"),
    "unnamed constants are merged": compares("@g = unnamed_addr constant i8 0; @h = unnamed_addr constant i8 0", "true"),
    "an alias": compares("@g = global i8 0; @h = alias i8, ptr @g", "true"),
    "a string is renamed": '<<@a|@b>> = private unnamed_addr constant [1 x i8] c"a"; ' + call("void @g(ptr)", "call void @g(ptr <<@a|@b>>)"),
    "equal strings are merged": '@a = private unnamed_addr constant i8 1; @b = private unnamed_addr constant i8 1; ' + call("void @g(ptr)", "call void @g(ptr @a); call void @g(ptr <<@b|@a>>)"),
    "a variable that nothing writes": "@g = internal global i8 7; " + header("i8 @f()", "%r = load i8, ptr @g; ret i8 <<%r|7>>"),
    "a variable has its preferred alignment": "@g = global i64 0; " + header("i64 @f()", "%r = load i64, ptr @g, align <<4|8>>; ret i64 %r"),
    "a copied argument can be read": header("i8 @f(ptr byval(i8) %p, i1 noundef %c)", "<<|%v = load i8, ptr %p>>; ret i8 0"),
    "a copied argument overlaps nothing": header("i8 @f(ptr byval(i8) %p, ptr %q)", "%a = load i8, ptr %p; store i8 1, ptr %q; %b = load i8, ptr %p; ret i8 <<%b|%a>>"),
    "a callee leaves its argument alone": "declare void @g(ptr byval(i8)) memory(argmem: readwrite); " + header("i8 @f(ptr %p)", "store i8 1, ptr %p; call void @g(ptr byval(i8) %p); %r = load i8, ptr %p; ret i8 <<%r|1>>"),
    "a callee returns its argument": "declare i8 @g(i8 returned); " + header("i8 @f(i8 noundef %x)", "%r = call i8 @g(i8 %x); ret i8 <<%r|%x>>"),
    "a callee allocates": "declare nonnull ptr @g(i64) allocsize(0); " + header("void @f()", "%p = call ptr @g(i64 4); <<|%v = load i8, ptr %p>>; ret void"),
    "the caller always returns": call("void @g()", "<<|%d = udiv i8 1, %x>>; call void @g(); <<%d = udiv i8 1, %x|>>", attributes="willreturn nounwind"),
    "the caller writes nothing": "declare void @g(); " + header("i8 @f(ptr %p) memory(read)", "%a = load i8, ptr %p; call void @g(); %b = load i8, ptr %p; ret i8 <<%b|%a>>"),
    "a call with the wrong convention": "declare fastcc i8 @g(); define i8 @f() { %r = call i8 @g(); <<ret i8 %r|unreachable>> }",
    "a store through a readonly argument": "define void @f(ptr readonly %p) { <<store i8 1, ptr %p; ret void|unreachable>> }",
    "a function that never returns does": "define i8 @f() noreturn { <<ret i8 1|unreachable>> }",
    "a null result of noalias": header("noalias ptr @f(ptr %p)", "ret ptr <<%p|poison>>"),
    "scopes that contradict each other": accesses("store i32 1, ptr %p, !alias.scope !{!11}", "<<%r = load i32, ptr %p, !noalias !{!11}|%r = add i32 0, 0>>"),
    "a constant tag": "declare void @g(); " + accesses("<<|%r = load i32, ptr %p>>", "call void @g()", "<<%r = load i32, ptr %p, !tbaa !{!2, !2, i64 0, i64 1}|>>"),
    "a loose division": header("float @f(float %x)", "<<%r = fdiv float %x, 3.0, !fpmath !{float 2.5}|%r = fmul float %x, 0x3FD5555560000000>>; ret float %r"),
    "no signed zeros": header('float @f(float nofpclass(nan) %x) "no-signed-zeros-fp-math"="true"', "%r = fadd float %x, 0.0; ret float <<%r|%x>>"),
    "a denormal is taken for zero": header("i1 @f() FLUSH", "%r = fcmp oeq double 0x1, 0.0; ret i1 <<%r|true>>"),
    "an assumed pointer": header("i1 @f(ptr %p)", 'call void @llvm.assume(i1 true) [ "nonnull"(ptr %p) ]; %r = icmp eq ptr %p, null; ret i1 <<%r|false>>'),
}  # fmt: skip

REFUTED = {
    "a wrong sum where denormals are flushed": header("float @f(float %x) FLUSH", "%r = fadd float %x, <<1.0|2.0>>; ret float %r"),
    "a wrong store beside tags": accesses("store i32 <<1|2>>, ptr %p, INT", "%r = load i32, ptr %q, FLOAT"),
    "two variables are taken for one": compares("@g = global i32 0; @h = global i32 0", "true"),
    "the end of one variable may be the start of another": "@g = global i8 0; @h = global i8 0; " + header("i1 @f()", "%p = getelementptr i8, ptr @g, i64 1; %r = icmp eq ptr %p, @h; ret i1 <<%r|false>>"),
    "a wrong number beside a string": "@s = private unnamed_addr constant i8 0; " + call("void @g(ptr, i8)", "call void @g(ptr @s, i8 <<1|2>>)"),
}  # fmt: skip


@pytest.mark.parametrize("name", NEVER_PROVED)
def test_a_wrong_pair_is_not_proved(name):
    text = NEVER_PROVED[name]
    assert not verdict(text).proved
    assert not verdict(text.replace("TOUCH", "")).proved, "it is taken to be unchanged"


@pytest.mark.parametrize("name", PROVED)
def test_a_right_pair_is_proved(name):
    assert (found := verdict(PROVED[name])).proved, found


@pytest.mark.parametrize("name", NEVER_REFUTED)
def test_a_pair_that_may_be_right_is_not_refuted(name):
    assert (found := verdict(NEVER_REFUTED[name])).status != "refuted", found.detail


@pytest.mark.parametrize("name", REFUTED)
def test_what_is_not_modelled_hides_no_plain_fault(name):
    assert (found := verdict(REFUTED[name])).status == "refuted", found


@pytest.mark.parametrize(("attributes", "status"), [("", "proved"), ("FLUSH", "undecided"), ("strictfp", "undecided")])
def test_a_rewrite_is_checked_in_its_function_s_environment(attributes, status):
    body = "%old = call i1 @llvm.is.fpclass(float %x, i32 96); %new = fcmp oeq float %x, 0.0; ret i1 %old"
    function = module(header(f"i1 @f(float %x) {attributes}", body), 0).parse("f")
    old, new, _ = function.instructions()
    new.detach()
    assert check_rewrite(function, Rewrite.replacing("test", old, new, [new])).status == status


def test_vectors_are_proved_where_denormals_are_flushed():
    lanes = each(
        4, "%x$ = load float, %p[$]; %y$ = fmul float %x$, %x$; %z$ = fsub float %y$, %x$; store float %z$, %p[$]"
    )
    found = optimize(kernel(f"void (ptr %p) {SHORTHAND['FLUSH']}", lanes), "slp-vectorizer", require_proof=True)
    assert "fmul <4 x float>" in found.text
