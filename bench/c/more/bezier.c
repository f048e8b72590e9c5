// bench: out:f32[3]@4 in:f32[12]@4 in:f32[1]
void kernel(float *o, const float (*p)[3], const float *tp) {
  float t = *tp, u = 1 - t, b0 = u * u * u, b1 = 3 * u * u * t, b2 = 3 * u * t * t, b3 = t * t * t;
  for (int k = 0; k < 3; k++) o[k] = b0 * p[0][k] + b1 * p[1][k] + b2 * p[2][k] + b3 * p[3][k];
}
