// bench: in:i16[64]{-255,255} ret:i32
#include <stdlib.h>

int kernel(const short *d) {
  int m[8][8], t[8][8], s = 0;
  for (int i = 0; i < 8; i++) {
    int a[8], b[8];
    for (int j = 0; j < 4; j++) {
      a[j] = d[8 * i + j] + d[8 * i + j + 4];
      a[j + 4] = d[8 * i + j] - d[8 * i + j + 4];
    }
    for (int j = 0; j < 8; j += 4) {
      b[j] = a[j] + a[j + 2];
      b[j + 1] = a[j + 1] + a[j + 3];
      b[j + 2] = a[j] - a[j + 2];
      b[j + 3] = a[j + 1] - a[j + 3];
    }
    for (int j = 0; j < 8; j += 2) {
      m[i][j] = b[j] + b[j + 1];
      m[i][j + 1] = b[j] - b[j + 1];
    }
  }
  for (int i = 0; i < 8; i++) {
    int a[8], b[8];
    for (int j = 0; j < 4; j++) {
      a[j] = m[j][i] + m[j + 4][i];
      a[j + 4] = m[j][i] - m[j + 4][i];
    }
    for (int j = 0; j < 8; j += 4) {
      b[j] = a[j] + a[j + 2];
      b[j + 1] = a[j + 1] + a[j + 3];
      b[j + 2] = a[j] - a[j + 2];
      b[j + 3] = a[j + 1] - a[j + 3];
    }
    for (int j = 0; j < 8; j += 2) s += abs(b[j] + b[j + 1]) + abs(b[j] - b[j + 1]);
  }
  return (s + 2) >> 2;
}
