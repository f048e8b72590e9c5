// bench: in:f32[200] in:f32[200] val:i32{200} ret:f32
// Control: a dot product in strict order is bound by its additions.
float kernel(const float *a, const float *b, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}
