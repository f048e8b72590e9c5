// bench: out:i16[8]@2 in:i16[8]{0,999}@2 in:i16[4]{0,99} ret:u32
unsigned kernel(short *n, const short *o, const short *bm) {
  unsigned d = 0;
  for (int i = 0; i < 4; i++) {
    int m0 = o[i] + bm[i], m1 = o[i + 4] + 100 - bm[i], m2 = o[i] + 100 - bm[i], m3 = o[i + 4] + bm[i];
    n[2 * i] = m0 > m1 ? m1 : m0;
    n[2 * i + 1] = m2 > m3 ? m3 : m2;
    d |= (m0 > m1) << 2 * i | (m2 > m3) << (2 * i + 1);
  }
  return d;
}
