// bench: inout:u64[16] out:u64[64] val:i32{16}
void kernel(unsigned long (*s)[4], unsigned long *o, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 4; k++) {
      unsigned long r = s[0][k] + s[3][k], t = s[1][k] << 17;
      s[2][k] ^= s[0][k];
      s[3][k] ^= s[1][k];
      s[1][k] ^= s[2][k];
      s[0][k] ^= s[3][k];
      s[2][k] ^= t;
      s[3][k] = s[3][k] << 45 | s[3][k] >> 19;
      o[4 * i + k] = r;
    }
}
