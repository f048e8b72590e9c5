// bench: in:i32[40]{-30000,30000} in:i32[8]{-2000,2000} out:i32[32] val:i32{32}
void kernel(const int *x, const int *c, int *res, int n) {
  x += 8;
  for (int i = 0; i < n; i++) {
    long s = 0;
    for (int j = 0; j < 8; j++) s += (long)c[j] * x[i - j - 1];
    res[i] = x[i] - (int)(s >> 12);
  }
}
