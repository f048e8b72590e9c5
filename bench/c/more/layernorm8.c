// bench: out:f32[8]@4 in:f32[8]@4 in:f32[8]@4 -ffast-math
#include <math.h>

void kernel(float *o, const float *x, const float *g) {
  float m = 0, v = 0;
  for (int i = 0; i < 8; i++) m += x[i];
  m /= 8;
  for (int i = 0; i < 8; i++) v += (x[i] - m) * (x[i] - m);
  v = 1 / sqrtf(v / 8 + .1f);
  for (int i = 0; i < 8; i++) o[i] = (x[i] - m) * v * g[i];
}
