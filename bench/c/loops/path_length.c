// bench: in:f32[303] val:i32{100} ret:f32 -fno-math-errno
// The length of a polyline, summed in order.
#include <math.h>

typedef struct { float x, y, z; } vec3;

float kernel(const vec3 *p, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) {
    float dx = p[i + 1].x - p[i].x, dy = p[i + 1].y - p[i].y, dz = p[i + 1].z - p[i].z;
    total += sqrtf(dx * dx + dy * dy + dz * dz);
  }
  return total;
}
