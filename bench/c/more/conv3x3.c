// bench: out:f32[8]@4 in:f32[48]@4 in:f32[9]
void kernel(float *o, const float *p, const float *k) {
  for (int x = 0; x < 8; x++) {
    float s = 0;
    for (int j = 0; j < 3; j++)
      for (int i = 0; i < 3; i++) s += k[3 * j + i] * p[16 * j + x + i];
    o[x] = s;
  }
}
