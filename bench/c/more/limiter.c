// bench: out:f64[4] in:f64[4] in:f64[4] in:f64[4]
// Van Leer's slope limiter.
void kernel(double *out, const double *l, const double *r, const double *scale) {
  for (int i = 0; i < 4; i++) {
    if (l[i] * r[i] > 0) out[i] = scale[i] * l[i] * r[i] / (l[i] + r[i]);
    else out[i] = 0;
  }
}
