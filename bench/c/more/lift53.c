// bench: out:i32[8]@4 out:i32[8]@4 in:i32[17]{-9999,9999}@4
void kernel(int *lo, int *hi, const int *x) {
  for (int i = 0; i < 8; i++) hi[i] = x[2 * i + 1] - ((x[2 * i] + x[2 * i + 2]) >> 1);
  lo[0] = x[0] + ((2 * hi[0] + 2) >> 2);
  for (int i = 1; i < 8; i++) lo[i] = x[2 * i] + ((hi[i - 1] + hi[i] + 2) >> 2);
}
