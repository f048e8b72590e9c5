// bench: in:u8[512] in:u8[512] val:i64{32} val:i32{16} ret:i32
int kernel(const unsigned char *a, const unsigned char *b, long st, int h) {
  int s = 0;
  for (int y = 0; y < h; y++, a += st, b += st)
    for (int x = 0; x < 16; x++) s += __builtin_abs(a[x] - b[x]);
  return s;
}
