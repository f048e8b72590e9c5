// bench: inout:u8[64]{100,130} val:i64{16} val:i32{20} val:i32{12} val:i32{4}
#include <stdlib.h>

static inline int c3(int v, int l, int h) { return v < l ? l : v > h ? h : v; }

void kernel(unsigned char *pix, long s, int alpha, int beta, int tc) {
  pix += 2 * s;
  for (int i = 0; i < 8; i++, pix++) {
    int p1 = pix[-2 * s], p0 = pix[-s], q0 = pix[0], q1 = pix[s];
    if (abs(p0 - q0) < alpha && abs(p1 - p0) < beta && abs(q1 - q0) < beta) {
      int d = c3((((q0 - p0) * 4) + (p1 - q1) + 4) >> 3, -tc, tc);
      pix[-s] = c3(p0 + d, 0, 255);
      pix[0] = c3(q0 - d, 0, 255);
    }
  }
}
