// bench: inout:f32[132] in:f32[132] val:i32{32}
void kernel(float *y, const float *x, int n) {
  for (int i = 1; i <= n; i++)
    for (int k = 0; k < 4; k++) y[4 * i + k] = .9f * y[4 * i - 4 + k] + .1f * x[4 * i + k];
}
