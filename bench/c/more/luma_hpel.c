// bench: out:u8[64]@1 in:u8[80]@1 val:i64{16}
static inline unsigned char clip(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

void kernel(unsigned char *dst, const unsigned char *src, long stride) {
  src += 2;
  for (int y = 0; y < 4; y++, dst += stride, src += stride)
    for (int x = 0; x < 8; x++)
      dst[x] =
          clip((src[x - 2] - 5 * src[x - 1] + 20 * src[x] + 20 * src[x + 1] - 5 * src[x + 2] + src[x + 3] + 16) >> 5);
}
