// bench: inout:f32[64] in:f32[100]{0,62} in:f32[100] val:i32{100}
// Control: linear deposits onto a grid, which may collide.
void kernel(float *grid, const float *x, const float *w, int n) {
  for (int i = 0; i < n; i++) {
    int cell = (int)x[i];
    float t = x[i] - cell;
    grid[cell] += w[i] * (1 - t);
    grid[cell + 1] += w[i] * t;
  }
}
