// bench: out:f64[64]@8 in:f64[64]@8 in:f64[12] val:i32{64} val:i32{12}
// A polynomial of any degree, at many points.
void kernel(double *y, const double *x, const double *c, int n, int terms) {
  for (int i = 0; i < n; i++) {
    double p = 0;
    for (int k = 0; k < terms; k++) p = p * x[i] + c[k];
    y[i] = p;
  }
}
