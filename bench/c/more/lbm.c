// bench: inout:f64[9]{0.1,1} in:f64[1]
void kernel(double *f, const double *om) {
  static const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  static const double w[9] = {4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36};
  double r = 0, u = 0, v = 0;
  for (int i = 0; i < 9; i++) {
    r += f[i];
    u += cx[i] * f[i];
    v += cy[i] * f[i];
  }
  u /= r;
  v /= r;
  double q = 1.5 * (u * u + v * v);
  for (int i = 0; i < 9; i++) {
    double c = 3 * (cx[i] * u + cy[i] * v);
    f[i] += *om * (w[i] * r * (1 + c + .5 * c * c - q) - f[i]);
  }
}
