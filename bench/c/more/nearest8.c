// bench: in:f32[24] in:f32[3] out:f32[1] ret:i32
int kernel(const float (*c)[3], const float *p, float *o) {
  int b = 0;
  float bd = 1e30f;
  for (int i = 0; i < 8; i++) {
    float x = c[i][0] - p[0], y = c[i][1] - p[1], z = c[i][2] - p[2], d = x * x + y * y + z * z;
    if (d < bd) bd = d, b = i;
  }
  *o = bd;
  return b;
}
