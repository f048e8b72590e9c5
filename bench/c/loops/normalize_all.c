// bench: inout:f32[300] val:i32{100}
// Unit vectors in place, leaving zero vectors alone; sqrtf may set errno.
#include <math.h>

void kernel(float *v, int n) {
  for (int i = 0; i < n; i++, v += 3) {
    float length = sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
    if (length > 0) {
      v[0] /= length;
      v[1] /= length;
      v[2] /= length;
    }
  }
}
