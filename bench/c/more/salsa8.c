// bench: inout:u32[16]
#define R(a, b) ((a) << (b) | (a) >> (32 - (b)))
#define Q(a, b, c, d) \
  x[b] ^= R(x[a] + x[d], 7), x[c] ^= R(x[b] + x[a], 9), x[d] ^= R(x[c] + x[b], 13), x[a] ^= R(x[d] + x[c], 18);

void kernel(unsigned *B) {
  unsigned x[16];
  for (int i = 0; i < 16; i++) x[i] = B[i];
  for (int i = 0; i < 4; i++) {
    Q(0, 4, 8, 12)
    Q(5, 9, 13, 1) Q(10, 14, 2, 6) Q(15, 3, 7, 11) Q(0, 1, 2, 3) Q(5, 6, 7, 4) Q(10, 11, 8, 9) Q(15, 12, 13, 14)
  }
  for (int i = 0; i < 16; i++) B[i] += x[i];
}
