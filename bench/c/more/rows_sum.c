// bench: in:i32[256]{-999,999} val:i64{16} val:i32{16} ret:i32
int kernel(const int *p, long st, int h) {
  int s = 0;
  for (int y = 0; y < h; y++, p += st)
    for (int x = 0; x < 8; x++) s += p[x] * p[x];
  return s;
}
