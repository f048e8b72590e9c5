// bench: in:u8[64] val:i64{16} in:u8[64] val:i64{16} ret:i32
int kernel(const unsigned char *a, long sa, const unsigned char *b, long sb) {
  int s = 0;
  for (int y = 0; y < 4; y++, a += sa, b += sb)
    for (int x = 0; x < 4; x++) {
      int d = a[x] - b[x];
      s += d * d;
    }
  return s;
}
