// bench: out:f32[4]@4 in:f32[4]@4 in:f32[4]@4 in:f32[1] -fno-math-errno
#include <math.h>

void kernel(float *o, const float *a, const float *b, const float *t) {
  float d = 0, r[4], n = 0;
  for (int i = 0; i < 4; i++) d += a[i] * b[i];
  float s = d < 0 ? -*t : *t;
  for (int i = 0; i < 4; i++) {
    r[i] = a[i] * (1 - *t) + b[i] * s;
    n += r[i] * r[i];
  }
  n = sqrtf(n);
  for (int i = 0; i < 4; i++) o[i] = r[i] / n;
}
