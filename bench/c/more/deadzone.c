// bench: inout:i16[16]{-200,200} in:u16[16]{1,300} in:u16[16]{0,50}
// Quantizes with a dead zone.
void kernel(short *restrict c, const unsigned short *m, const unsigned short *b) {
  for (int i = 0; i < 16; i++) {
    if (c[i] > 0) c[i] = (b[i] + c[i]) * m[i] >> 8;
    else c[i] = -((b[i] - c[i]) * m[i] >> 8);
  }
}
