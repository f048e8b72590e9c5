// bench: inout:f64[36]@8 in:f64[6]@8 in:f64[1]
void kernel(double *h, const double *j, const double *w) {
  for (int r = 0; r < 6; r++)
    for (int c = 0; c < 6; c++) h[6 * r + c] += *w * j[r] * j[c];
}
