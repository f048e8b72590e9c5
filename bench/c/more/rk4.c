// bench: inout:f64[4]@8 in:f64[1]
static inline void d(double *o, const double *y) {
  o[0] = y[2];
  o[1] = y[3];
  o[2] = -y[0] - 2 * y[0] * y[1];
  o[3] = -y[1] - y[0] * y[0] + y[1] * y[1];
}

void kernel(double *y, const double *hp) {
  double h = *hp, a[4], b[4], c[4], e[4], t[4];
  d(a, y);
  for (int i = 0; i < 4; i++) t[i] = y[i] + .5 * h * a[i];
  d(b, t);
  for (int i = 0; i < 4; i++) t[i] = y[i] + .5 * h * b[i];
  d(c, t);
  for (int i = 0; i < 4; i++) t[i] = y[i] + h * c[i];
  d(e, t);
  for (int i = 0; i < 4; i++) y[i] += h / 6 * (a[i] + 2 * b[i] + 2 * c[i] + e[i]);
}
