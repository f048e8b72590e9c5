// bench: out:i32[64] in:f32[128]{-1.2,0.6} val:i32{64} val:i32{30}
// Iterations until z*z + c leaves the circle, for each point: an inner loop of varying length.
void kernel(int *out, const float *c, int n, int limit) {
  for (int i = 0; i < n; i++) {
    float x = 0, y = 0;
    int k = 0;
    for (; k < limit && x * x + y * y < 4; k++) {
      float t = x * x - y * y + c[2 * i];
      y = 2 * x * y + c[2 * i + 1];
      x = t;
    }
    out[i] = k;
  }
}
