// bench: out:f32[8] in:f32[8] in:f32[8]
// Normalizes sums by their weights, where there is any.
void kernel(float *restrict out, const float *sum, const float *weight) {
  for (int i = 0; i < 8; i++) out[i] = weight[i] > 0 ? sum[i] / weight[i] : 0;
}
