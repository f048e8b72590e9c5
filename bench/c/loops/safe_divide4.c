// bench: out:f64[4] in:f64[4] in:f64[4]
// Four quotients, with zero where the divisor is tiny.
#include <math.h>

void kernel(double *restrict out, const double *a, const double *b) {
  for (int k = 0; k < 4; k++) out[k] = fabs(b[k]) > 0.05 ? a[k] / b[k] : 0;
}
