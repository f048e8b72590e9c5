// bench: out:f32[16]@4 in:f32[16]@4 in:f32[16]@4
void kernel(float *z, const float *x, const float *t) {
  for (int k = 0; k < 8; k++) {
    float a = x[15 - 2 * k], b = x[2 * k];
    z[2 * k] = a * t[k] - b * t[8 + k];
    z[2 * k + 1] = a * t[8 + k] + b * t[k];
  }
}
