// bench: out:f64[4] in:f64[128] val:i32{32}
void kernel(double *o, const double *p, int n) {
  double x = 0, y = 0, z = 0, m = 0;
  for (int i = 0; i < n; i++, p += 4) {
    x += p[0] * p[3];
    y += p[1] * p[3];
    z += p[2] * p[3];
    m += p[3];
  }
  o[0] = x / m;
  o[1] = y / m;
  o[2] = z / m;
  o[3] = m;
}
