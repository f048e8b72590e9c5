// bench: out:f64[3] in:f64[128] in:f64[3] val:i32{32} -fno-math-errno
#include <math.h>

void kernel(double *a, const double *b, const double *p, int n) {
  double ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; j++, b += 4) {
    double dx = b[0] - p[0], dy = b[1] - p[1], dz = b[2] - p[2], r = dx * dx + dy * dy + dz * dz + 1e-3,
           s = b[3] / (r * sqrt(r));
    ax += dx * s;
    ay += dy * s;
    az += dz * s;
  }
  a[0] = ax;
  a[1] = ay;
  a[2] = az;
}
