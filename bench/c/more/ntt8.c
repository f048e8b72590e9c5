// bench: inout:i16[16]{-3328,3328} val:i16{-1600,1600}
static inline short mr(int a) {
  short t = (short)a * -3327;
  return (a - t * 3329) >> 16;
}

void kernel(short *r, short z) {
  for (int j = 0; j < 8; j++) {
    short t = mr(z * r[j + 8]);
    r[j + 8] = r[j] - t;
    r[j] += t;
  }
}
