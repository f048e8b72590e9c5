// bench: inout:u8[16]
void kernel(unsigned char *p) {
  for (int i = 0; i < 4; i++, p += 4) {
    unsigned a = p[3];
    for (int k = 0; k < 3; k++) {
      unsigned t = p[k] * a + 128;
      p[k] = (t + (t >> 8)) >> 8;
    }
  }
}
