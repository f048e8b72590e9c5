// bench: out:u8[32]@1 in:u16[8]
void kernel(unsigned char *o, const unsigned short *s) {
  for (int i = 0; i < 8; i++) {
    unsigned v = s[i], r = v >> 11, g = v >> 5 & 63, b = v & 31;
    o[4 * i] = r << 3 | r >> 2;
    o[4 * i + 1] = g << 2 | g >> 4;
    o[4 * i + 2] = b << 3 | b >> 2;
    o[4 * i + 3] = 255;
  }
}
