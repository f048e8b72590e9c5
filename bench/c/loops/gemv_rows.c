// bench: out:f64[24] in:f64[576] in:f64[24] val:i32{24} val:i32{24}
// A matrix times a vector, row by row: lanes would have to gather.
void kernel(double *y, const double *a, const double *x, int rows, int cols) {
  for (int i = 0; i < rows; i++) {
    double sum = 0;
    for (int k = 0; k < cols; k++) sum += a[i * cols + k] * x[k];
    y[i] = sum;
  }
}
