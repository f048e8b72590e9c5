// bench: out:f32[96]@4 in:f32[128]@4 in:f32[21] val:i32{96} val:i32{21}
// A FIR filter of any length; each sum keeps its order.
void kernel(float *y, const float *x, const float *h, int n, int taps) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps; k++) sum += h[k] * x[i + k];
    y[i] = sum;
  }
}
