// bench: inout:f32[8]{-3,3} inout:f32[8]{-3,3}
// Eight coordinates are kept in a box; those that hit a wall are reflected.
void kernel(float *restrict x, float *restrict v) {
  for (int k = 0; k < 8; k++) {
    x[k] += v[k] * 0.1f;
    if (x[k] > 1) {
      x[k] = 2 - x[k];
      v[k] = -v[k];
    }
  }
}
