// bench: in:f32[24] in:f32[4] ret:i32
int kernel(const float (*p)[4], const float *s) {
  int in = 1;
  for (int i = 0; i < 6; i++) in &= p[i][0] * s[0] + p[i][1] * s[1] + p[i][2] * s[2] + p[i][3] > -s[3];
  return in;
}
