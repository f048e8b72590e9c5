// bench: inout:f32[64] in:f32[64] in:i32[32]{0,15} val:i32{16} -fno-math-errno
#include <math.h>

void kernel(float (*f)[4], const float (*x)[4], const int *e, int n) {
  for (int i = 0; i < n; i++) {
    int a = e[2 * i], b = e[2 * i + 1];
    float d[3], l = 1e-6f;
    for (int k = 0; k < 3; k++) {
      d[k] = x[b][k] - x[a][k];
      l += d[k] * d[k];
    }
    l = sqrtf(l);
    float s = (l - .5f) / l;
    for (int k = 0; k < 3; k++) {
      f[a][k] += s * d[k];
      f[b][k] -= s * d[k];
    }
  }
}
