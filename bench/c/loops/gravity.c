// bench: out:f64[96] in:f64[128] val:i32{32}
// All-pairs softened gravity; sqrt may set errno.
#include <math.h>

typedef struct { double x, y, z, mass; } body;

void kernel(double *acc, const body *b, int n) {
  for (int i = 0; i < n; i++) {
    double ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      double dx = b[j].x - b[i].x, dy = b[j].y - b[i].y, dz = b[j].z - b[i].z;
      double r2 = dx * dx + dy * dy + dz * dz + 0.01, w = b[j].mass / (r2 * sqrt(r2));
      ax += w * dx;
      ay += w * dy;
      az += w * dz;
    }
    acc[3 * i] = ax;
    acc[3 * i + 1] = ay;
    acc[3 * i + 2] = az;
  }
}
