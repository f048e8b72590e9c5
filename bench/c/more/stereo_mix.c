// bench: inout:f32[16]@4 in:f32[16]@4 in:f32[4]
void kernel(float *o, const float *in, const float *g) {
  for (int i = 0; i < 8; i++) {
    float l = in[2 * i], r = in[2 * i + 1];
    o[2 * i] += l * g[0] + r * g[1];
    o[2 * i + 1] += l * g[2] + r * g[3];
  }
}
