// bench: out:f32[96]@12 in:f32[96]@12 in:f32[12] val:i32{32}
void kernel(float *o, const float *p, const float *m, int n) {
  for (int i = 0; i < n; i++, o += 3, p += 3) {
    float x = p[0], y = p[1], z = p[2];
    for (int r = 0; r < 3; r++) o[r] = m[4 * r] * x + m[4 * r + 1] * y + m[4 * r + 2] * z + m[4 * r + 3];
  }
}
