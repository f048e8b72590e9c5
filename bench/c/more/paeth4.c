// bench: inout:u8[68] in:u8[68] val:i32{16}
#include <stdlib.h>

static inline int pa(int a, int b, int c) {
  int p = a + b - c, x = abs(p - a), y = abs(p - b), z = abs(p - c);
  return x <= y && x <= z ? a : y <= z ? b : c;
}

void kernel(unsigned char *r, const unsigned char *u, int n) {
  for (int i = 0; i < n; i++, r += 4, u += 4)
    for (int k = 0; k < 4; k++) r[4 + k] += pa(r[k], u[4 + k], u[k]);
}
