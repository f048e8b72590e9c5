; The level of x86-64 that this CPU and its operating system support, from 1 to 4; 0 until it is known.
; A program or a shared library has one copy of it, which it does not export.
$lanewise.cpu_level = comdat any
$lanewise.find_cpu_level = comdat any
@lanewise.cpu_level = linkonce_odr hidden global i8 0, comdat, align 1
@lanewise.cap_name = private unnamed_addr constant [17 x i8] c"LANEWISE_MAX_CPU\00", comdat($lanewise.find_cpu_level)
@lanewise.cap_start = private unnamed_addr constant [8 x i8] c"x86-64-v", comdat($lanewise.find_cpu_level)

define linkonce_odr hidden i8 @lanewise.find_cpu_level() cold noinline nounwind optsize uwtable "target-cpu"="x86-64" comdat {
start:
  ; Until the end, whatever runs meanwhile takes the baseline. That may be getenv itself.
  store atomic i8 1, ptr @lanewise.cpu_level monotonic, align 1
  %leaves = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 0, i32 0)
  %basic = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 1, i32 0)
  %extended = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 -2147483647, i32 0)
  %last_leaf = extractvalue {i32, i32, i32, i32} %leaves, 0
  %basic.ecx = extractvalue {i32, i32, i32, i32} %basic, 2
  %extended.ecx = extractvalue {i32, i32, i32, i32} %extended, 2
  ; SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2 and POPCNT; LAHF
  %v2.a = and i32 %basic.ecx, u0x00982201
  %v2.b = icmp eq i32 %v2.a, u0x00982201
  %v2.c = trunc i32 %extended.ecx to i1
  %is_v2 = and i1 %v2.b, %v2.c
  br i1 %is_v2, label %v2, label %cap
v2:
  ; FMA, MOVBE, XSAVE, OSXSAVE, AVX and F16C; LZCNT
  %v3.a = and i32 %basic.ecx, u0x3C401000
  %v3.b = icmp eq i32 %v3.a, u0x3C401000
  %v3.c = and i32 %extended.ecx, 32
  %v3.d = icmp ne i32 %v3.c, 0
  %v3.e = icmp uge i32 %last_leaf, 7
  %v3.f = and i1 %v3.b, %v3.d
  %has_avx = and i1 %v3.f, %v3.e
  br i1 %has_avx, label %avx, label %cap
avx:
  %seventh = call {i32, i32, i32, i32} asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 0)
  %saved = call {i32, i32} asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %seventh.ebx = extractvalue {i32, i32, i32, i32} %seventh, 1
  %registers = extractvalue {i32, i32} %saved, 0
  ; BMI1, AVX2 and BMI2; the system saves xmm and ymm
  %v3.g = and i32 %seventh.ebx, u0x00000128
  %v3.h = icmp eq i32 %v3.g, u0x00000128
  %v3.i = and i32 %registers, 6
  %v3.j = icmp eq i32 %v3.i, 6
  %is_v3 = and i1 %v3.h, %v3.j
  ; AVX-512 F, DQ, CD, BW and VL; the system saves the masks and all of zmm
  %v4.a = and i32 %seventh.ebx, u0xD0030000
  %v4.b = icmp eq i32 %v4.a, u0xD0030000
  %v4.c = and i32 %registers, 224
  %v4.d = icmp eq i32 %v4.c, 224
  %is_v4 = and i1 %v4.b, %v4.d
  %upper = select i1 %is_v4, i8 4, i8 3
  %reached = select i1 %is_v3, i8 %upper, i8 2
  br label %cap
cap:
  %own = phi i8 [ 1, %start ], [ 2, %v2 ], [ %reached, %avx ]
  %text = call ptr @getenv(ptr @lanewise.cap_name)
  %is_unset = icmp eq ptr %text, null
  br i1 %is_unset, label %done, label %compare
compare:
  %at = phi i64 [ 0, %cap ], [ %next, %same ]
  %given.at = getelementptr i8, ptr %text, i64 %at
  %given = load i8, ptr %given.at, align 1
  %is_digit = icmp eq i64 %at, 8
  br i1 %is_digit, label %digit, label %letter
letter:
  %wanted.at = getelementptr i8, ptr @lanewise.cap_start, i64 %at
  %wanted = load i8, ptr %wanted.at, align 1
  %is_same = icmp eq i8 %given, %wanted
  br i1 %is_same, label %same, label %other
same:
  %next = add i64 %at, 1
  br label %compare
digit:
  %number = sub i8 %given, 48
  %above = sub i8 %number, 2
  %is_level = icmp ult i8 %above, 3
  %lower = icmp ult i8 %number, %own
  %least = select i1 %lower, i8 %number, i8 %own
  %capped = select i1 %is_level, i8 %least, i8 1
  br label %done
other:
  ; An empty value is no cap. Any other is the baseline.
  %first = load i8, ptr %text, align 1
  %is_empty = icmp eq i8 %first, 0
  %plain = select i1 %is_empty, i8 %own, i8 1
  br label %done
done:
  %level = phi i8 [ %own, %cap ], [ %capped, %digit ], [ %plain, %other ]
  store atomic i8 %level, ptr @lanewise.cpu_level monotonic, align 1
  ret i8 %level
}
