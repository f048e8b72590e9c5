// bench: inout:f32[4] inout:f32[4] in:f32[4]
// Reflects the coordinates that have left a box.
void kernel(float *restrict x, float *restrict v, const float *restrict high) {
  for (int i = 0; i < 4; i++) {
    x[i] += v[i] * 0.25f;
    if (x[i] > high[i]) x[i] = 2 * high[i] - x[i], v[i] = -v[i];
  }
}
