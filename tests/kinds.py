"""A small loop of each kind that real code has, with the part of a plan or of the IR that shows it was taken so."""

from support import ir_from_c

HEAD = """#define EACH for (long i = 0; i < n; i++)
#define R restrict
typedef unsigned char u8;
float sqrtf(float), expf(float), logf(float);
void warn(void) __attribute__((cold));
static const u8 order[16] = {0, 4, 1, 2, 5, 8, 12, 9, 6, 3, 7, 10, 13, 14, 11, 15};
static const char digits[] = "0123456789abcdef";
"""
FLAGS = ("-w", "-fno-discard-value-names", "-ffp-contract=off", "-fno-vectorize")

# The source, and a pattern for the result. `n` is small, and other arguments are at most a few hundred.
KINDS = {
    "two counts": (
        """long f(float *R o, float *a, long n, long room) {
        long k = 0; for (long i = 0; i < 3 * n && k < room; i += 3) o[k++] = 1 / a[i]; return k; }""",
        "umin",
    ),
    "a counted exit in the middle": (
        "void f(float *R o, float *R a, long n) { for (long i = 0;; i++) { o[i] = 1 / a[i]; if (i >= n) break; a[i] = 2; } }",
        "fdiv <",
    ),
    "a narrow counter": (
        "void f(float *R o, float *a, long n) { for (u8 i = 3; i != (u8)(n + 3); i++) *o++ = 1 / *a++; }",
        "fdiv <",
    ),
    "an unsigned index": (
        "void f(float *R o, float *a, long n) { for (unsigned i = 0; i < (unsigned)n; i++) o[i + 9] = 1 / a[i * 2 + 1]; }",
        "load <8 x float>",
    ),
    "a pointer that walks records": (
        "void f(float *R o, float *a, long n) { for (float *p = a; p != a + 3 * n; p += 3) *o++ = p[0] / p[1] / p[2]; }",
        "fdiv <",
    ),
    "a bound in memory": (
        "void f(int *o, int *a, int *most) { for (int i = 0; i < (*most & 31); i++) o[i] = a[i] ^ 5; }",
        "xor <",
    ),
    "one element of its own array": ("void f(float *R o, long n) { EACH o[i] = o[i] / o[n / 2]; }", "fdiv <"),
    "a stride of one": (
        "void f(float *R o, float *a, long n, int s) { EACH o[i] = 1 / a[i * (s & 1)]; }",
        "load <8 x float>",
    ),
    "a last block that is short": (
        """void f(unsigned *R o, unsigned *R a, unsigned long n) { for (unsigned *from = a;; n -= 2, o += 2, from += 2) {
        if (n < 2) __builtin_memset(from, 0, 4 * n + 8);
        o[0] = from[0] * from[1]; o[1] = from[0] ^ from[1]; if (n <= 2) return; } }""",
        "mul <",
    ),
    "a rare call": (
        "void f(float *R o, float *a, long n) { EACH { if (a[i] == 1e30f) warn(); o[i] = 1 / a[i]; } }",
        "fdiv <",
    ),
    "a search": ("long f(u8 *a, long n) { EACH if (a[i] > 250) return i; return -1; }", "cttz"),
    "a search from the end": ("long f(short *a, long n) { while (n > 0 && a[n - 1] < 30000) n--; return n; }", "asm"),
    "a length of match": (
        "long f(u8 *a, u8 *b, long n) { long i = 0; while (i < n && a[i] >> 4 != b[i] >> 4) i++; return i; }",
        "asm",
    ),
    "a copy up to a mark": (
        "void f(int *o, int *a, long n) { EACH { o[i] = a[i] ^ 1; if (a[i] > 2000000000) break; } }",
        "store <",
    ),
    "a guarded minimum": (
        "int f(int *a, long n) { int m = 99; EACH if (a[i] & 1) m = m < a[i] ? m : a[i]; return m; }",
        "reduce.smin",
    ),
    "the first greatest": (
        "long f(float *a, long n) { float m = 0; long at = -1; EACH if (a[i] > m) m = a[i], at = i; return at; }",
        "fcmp ogt <",
    ),
    "the last least": (
        "int f(u8 *a, long n) { u8 m = 200; int at = -1; EACH if (a[i] <= m) m = a[i], at = i; return at; }",
        "select <",
    ),
    "a minimum that takes NaNs": (
        "float f(float *a, long n) { float m = 9; EACH m = m < a[i] ? m : a[i]; return m; }",
        "fcmp uno <",
    ),
    "the last match": (
        "int f(int *a, long n) { int last = 7; EACH if (a[i] & 4) last = a[i]; return last; }",
        "select <",
    ),
    "a running total": (
        "void f(unsigned *R o, unsigned *a, long n) { unsigned s = 3; EACH o[i] = s += a[i]; }",
        "store <",
    ),
    "a running maximum": (
        "void f(int *R o, int *a, long n) { int m = 3; EACH { o[i] = m; m = m > a[i] ? m : a[i]; } }",
        "smax.v",
    ),
    "a period": (
        "void f(u8 *R o, u8 *a, long n) { int r = 1; EACH { o[i] = (a[2*i] + a[2*i + 1] + r) >> 1; r ^= 3; } }",
        "lshr <",
    ),
    "a generator": (
        "void f(float *R o, long n) { unsigned s = 1; EACH { s = s * 69069 + 1; o[i] = 1 / (float)(int)(s >> 9) / 3; } }",
        "fdiv <",
    ),
    "a filter": ("long f(int *o, int *a, long n) { long k = 0; EACH if (a[i] > 0) o[k++] = a[i]; return k; }", "permd"),
    "a filter in place": (
        "int f(float *a, long n) { int k = 0; EACH if (a[i] > 0) a[k++] = a[i]; return k; }",
        "permps",
    ),
    "both arms store": (
        """void f(int *o, int *p, int *a, int *b, long n) {
        EACH if (a[i] & 1) o[i] = b[i], p[i] = b[i] * a[i]; else p[i] = a[i], o[i] = a[i] >> 3; }""",
        "store <8 x i32>",
    ),
    "a choice of arrays": (
        "void f(float *R o, float *a, float *b, int *c, long n) { EACH o[i] = 1 / (c[i] > 0 ? a : b)[i]; }",
        "masked.load",
    ),
    "bytes under a branch": ("void f(int *R o, int *c, u8 *a, long n) { EACH if (c[i] > 0) o[i] = a[i] * 3; }", "asm"),
    "an order from a table": (
        'void f(short *R o, short *a) { _Pragma("nounroll") for (int i = 0; i < 16; i++) o[order[i]] = a[i] * 3 + a[order[i]]; }',
        "store <16 x i16>",
    ),
    "a small table": (
        "void f(char *o, u8 *a, long n) { EACH o[2*i] = digits[a[i] >> 4], o[2*i + 1] = digits[a[i] & 15]; }",
        "pshuf",
    ),
    "a gather that may meet the stores": (
        "void f(float *o, float *a, long n) { int x = 5; EACH { o[i] = 1 / a[x >> 3] / 3; x += (int)n & 15; } }",
        "icmp ult <8 x i64>",
    ),
    "a load before the store that overwrites it": (
        "void f(int *R o, int *R a, long n) { EACH { a[i] = o[i] ^ 3; o[i] ^= a[i + 2]; } }",
        "store <",
    ),
    "a store before the load that reads it": (
        "void f(float *R o, float *R a, long n) { EACH { o[i] = 1 / a[i]; a[i + 3] = i; } }",
        "fdiv <",
    ),
    "unrolled by hand": (
        "void f(short *R o, short *a, long n) { for (long i = 0; i < n; i += 3) o[i] += a[i] >> 1, o[i+1] += a[i+1] >> 1, o[i+2] += a[i+2] >> 1; }",
        r"(?s)^(?!.*shufflevector).*ashr <16 x i16>",
    ),
    "only low bits": (
        "void f(u8 *R o, u8 *a, long n, unsigned w) { EACH o[i] = (a[i] * w + 32) >> 6; }",
        "mul <\\d+ x i16>",
    ),
    "a search for one of several": (
        "long f(u8 *a, long n) { EACH if (a[i] == 1 || a[i] == 92 || a[i] == 10 || a[i] == 200) return i; return -1; }",
        "icmp eq <32 x i8>",
    ),
    "a switch": (
        """void f(int *R o, int *a, long n) { EACH switch (a[i] & 7) {
        case 1: case 4: o[i] = 1; break; case 2: o[i] += a[i]; break; case 5: break; default: o[i] ^= 9; } }""",
        "icmp eq <",
    ),
    "two ends that meet": (
        "void f(short *R a, long n) { for (short *z = a + n; a < z; a++, z--) { short t = *a; *a = *z; *z = t; } }",
        "(?s)^(?!.*asm).*store <16 x i16>",
    ),
    "small parameters": (
        "void f(u8 *R o, u8 *a, long n, int w) { EACH { int v = a[i] * (w % 200) >> 5; o[i] = v < 0 ? 0 : v; } }",
        r"mul <\d+ x i16>",
    ),
    "down the columns": (
        "void f(float *R a, long n, u8 w) { EACH for (long j = 2; j < n % 11; j++) a[j * w + i] = a[(j - 2) * w + i] / 3; }",
        "fdiv <",
    ),
    "a total in memory": (
        "void f(float *o, float *sum, float *a, long n) { EACH { o[i] = 1 / a[i]; *sum += a[i]; } }",
        r"(?s)^(?!(.*?store float){6}).*fdiv <",
    ),
    "a count in memory": (
        "void f(int *o, unsigned *over, int *a, long n) { EACH { int x = a[i]; if (x > 9) x = 9, ++*over; o[i] = x; } }",
        "reduce.add",
    ),
    "small samples": (
        """void f(unsigned short *R o, unsigned short *a, unsigned short *b, long n) {
        EACH o[i] = (a[i] * 9 + b[i] * 3 + (a[i] ^ b[i]) * 3 + 8) >> 4; }""",
        r"mul <16 x i16>",
    ),
    "products in pairs": (
        "void f(int *R o, short *a, short *b, long n) { EACH o[i] = a[i] * 2217 - b[i] * 5352 + (a[i] >> 3) * 77 + i; }",
        "pmadd.wd",
    ),
    "products of neighbours": (
        "void f(unsigned *R o, short *a, short *b, long n) { EACH o[i] = a[2*i] * b[2*i] + 0u + a[2*i+1] * b[2*i+1]; }",
        "pmadd.wd",
    ),
    "clamped pixels": (
        """void f(u8 *R o, int *a, long n) { EACH for (int k = 0; k < 4; k++) {
        int v = (a[i] >> 20) * (k + 1) >> 2; o[4 * i + k] = k == 3 ? 255 : v < 0 ? 0 : v > 255 ? 255 : v; } }""",
        "packuswb",
    ),
    "clamped sound": (
        """void f(short *R o, int *a, int *b, long n) { EACH for (int k = 0; k < 2; k++) {
        int v = (k ? a : b)[i] >> 15; o[2 * i + k] = v < -32768 ? -32768 : v > 32767 ? 32767 : v; } }""",
        "packssdw",
    ),
    "a load that is made again": (
        "void f(u8 *o, u8 *a, long n) { EACH o[2 * i] = a[i] * 3 + 1, o[2 * i + 1] = a[i] * 3 - 1; }",
        r"(?s)^(?!(.*?mul <32 x i8>){2}).*store <32 x i8>",
    ),
    "an index that halves the count": (
        "void f(short *o, u8 *a, u8 *b, long n) { EACH o[i] = a[i] * b[i / 2]; }",
        r"shufflevector <(8|16) x i8> .* <i32 0, i32 0, i32 1, i32 1,",
    ),
    "a key that repeats": (
        "void f(u8 *o, u8 *key, long n) { EACH o[i] ^= key[i % 4]; }",
        r"shufflevector <4 x i8> .* <i32 0, i32 1, i32 2, i32 3, i32 0,",
    ),
    "a maximum of shorts": (
        """short f(short *R o, short *a, long n) { short m = 0;
        EACH { o[i] = a[i] * a[i + 1] >> 16; if (m < o[i]) m = o[i]; } return m; }""",
        "smax.v",
    ),
    "a bitmap": (
        "void f(float *o, u8 *bits, long n) { EACH o[i] = bits[i >> 3] >> (i & 7) & 1 ? o[i] : 2; }",
        "load <[12] x i8>",
    ),
    "short rows in one vector": (
        """void f(u8 *o, short *a, long n, u8 s) { _Pragma("nounroll") EACH for (int k = 0; k < 4; k++)
        o[i * (s % 8 + 4) + k] = (a[i * 12 + k] ^ 77) / 5; }""",
        r"(?s)load <4 x i16>.*<16 x i16>.*store <4 x i8>",
    ),
    "a square root": ("void f(float *o, float *a, long n) { EACH o[i] = sqrtf(a[i] + 0.9f) / 3; }", "llvm.sqrt.v"),
    "a call that sets errno": ("void f(float *R o, float *a, long n) { EACH o[i] = 1 / expf(1 / a[i]); }", "fdiv <"),
}

# Nests, with the change that each gets. Rows are `w` long.
NESTS = {
    "a wavefront": (
        """void f(float *a, long n, u8 w) { for (long i = 1; i < n % 12; i++) for (long j = 1; j < w % 20; j++)
        a[i * 24 + j] = (a[i * 24 + j - 1] + a[(i - 1) * 24 + j + 1] + a[(i + 1) * 24 + j]) / 3; }""",
        "jammed-rows",
    ),
    "a wavefront in one row": (
        """void f(float *r, float *a, long n, u8 w) { for (long i = 0; i < n % 12; i++) { float before = r[0]; r[0] = i;
        for (long j = 1; j < w % 20; j++) { float up = r[j]; r[j] = (r[j - 1] + up + before) / a[i]; before = up; } } }""",
        "jammed-rows",
    ),
    "a block of samples": (
        """int f(u8 *o, u8 *a, long n, u8 w) { int s = 0; for (long i = 0; i < n % 12; i++, o += 20, a += 24)
        for (int j = 0; j < w % 20; j++) s += o[j] = (a[j] + a[j + 1] * 3 + j) >> 2; return s; }""",
        "short-rows",
    ),
}


def ir_of(clang, kind, *flags):
    return ir_from_c(clang, HEAD + (KINDS | NESTS)[kind][0], *FLAGS, *(flags or ["-march=x86-64-v3"]))
