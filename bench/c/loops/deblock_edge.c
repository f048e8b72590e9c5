// bench: inout:u8[64]{100,130} val:i64{16} val:i32{20} val:i32{4}
// A deblocking filter across a horizontal edge of 16 pixels, where the step is small.
#include <stdlib.h>

static int clip(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

void kernel(unsigned char *p, long stride, int alpha, int limit) {
  for (int x = 0; x < 16; x++) {
    int p1 = p[x], p0 = p[x + stride], q0 = p[x + 2 * stride], q1 = p[x + 3 * stride];
    if (abs(p0 - q0) < alpha && abs(p1 - p0) < alpha && abs(q1 - q0) < alpha) {
      int delta = clip(((q0 - p0) * 4 + (p1 - q1) + 4) >> 3, -limit, limit);
      p[x + stride] = clip(p0 + delta, 0, 255);
      p[x + 2 * stride] = clip(q0 - delta, 0, 255);
    }
  }
}
