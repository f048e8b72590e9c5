// bench: out:u8[64] in:u8[9] in:u8[9]
void kernel(unsigned char *dst, const unsigned char *top, const unsigned char *left) {
  for (int y = 0; y < 8; y++)
    for (int x = 0; x < 8; x++)
      dst[8 * y + x] = ((7 - x) * left[y] + (x + 1) * top[8] + (7 - y) * top[x] + (y + 1) * left[8] + 8) >> 4;
}
