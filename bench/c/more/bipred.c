// bench: out:u8[64]@1 in:u8[64]@1 in:u8[64]@1 val:i32{0,64}
static inline unsigned char clip(int x) { return x & ~255 ? (-x) >> 31 : x; }

void kernel(unsigned char *dst, const unsigned char *a, const unsigned char *b, int w) {
  for (int y = 0; y < 4; y++, dst += 16, a += 16, b += 16)
    for (int x = 0; x < 8; x++) dst[x] = clip((a[x] * w + b[x] * (64 - w) + 32) >> 6);
}
