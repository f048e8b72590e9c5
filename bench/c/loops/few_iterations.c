// bench: out:f64[3] in:f64[3] in:f64[3] val:i32{3} val:i32{3}
// Control: a loop that could have lanes, but runs too few times to use them.
void kernel(double *y, const double *x, const double *c, int n, int terms) {
  for (int i = 0; i < n; i++) {
    double p = 0;
    for (int k = 0; k < terms; k++) p = p * x[i] + c[k];
    y[i] = p;
  }
}
