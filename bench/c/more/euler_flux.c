// bench: out:f64[5]@8 in:f64[5]{1,2}@8 in:f64[5]{1,2}@8 in:f64[1]
static inline void fl(double *f, const double *u) {
  double v = u[1] / u[0], p = .4 * (u[4] - .5 * (u[1] * u[1] + u[2] * u[2] + u[3] * u[3]) / u[0]);
  f[0] = u[1];
  f[1] = u[1] * v + p;
  f[2] = u[2] * v;
  f[3] = u[3] * v;
  f[4] = (u[4] + p) * v;
}

void kernel(double *o, const double *l, const double *r, const double *s) {
  double a[5], b[5];
  fl(a, l);
  fl(b, r);
  for (int i = 0; i < 5; i++) o[i] = .5 * (a[i] + b[i]) - .5 * *s * (r[i] - l[i]);
}
