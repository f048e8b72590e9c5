/* Blocks from malloc whose elements change their type in place. Each is read as an integer before it is written as a
 * float, but in an earlier iteration, or further down the loop's body. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))

KERNEL void store_first(float *out, const int32_t *raw, int n, int terms) {
  for (int i = 0; i < n; i++) {
    double y = i;
    for (int k = 0; k < terms; k++) y = 1 / (y + 2) + i;
    out[i] = y;
    out[200 + i] = 1.0f / (raw[i + 1] + 1);
  }
}

KERNEL void sliding(float *out, const int32_t *raw, int n) {
  int32_t last = raw[0];
  for (int i = 0; i < n; i++, out += 4, raw += 4) {
    int32_t a = raw[1], b = raw[2], c = raw[3], d = raw[4];
    out[1] = 1.0f / (last + a), out[2] = 1.0f / (a + b), out[3] = 1.0f / (b + c), out[4] = 1.0f / (c + d);
    last = d;
  }
}

int main(void) {
  static volatile int lengths[] = {16, 37, 40}, terms = 3;
  for (int t = 0; t < 6; t++) {
    void *volatile block = calloc(400, sizeof(int32_t));
    int32_t *raw = block;
    for (int i = 0; i < 200; i++) raw[i] = i + 1;
    t < 3 ? store_first(block, block, lengths[t], terms) : sliding(block, block, lengths[t - 3]);
    uint32_t h = 0;
    for (const unsigned char *p = block; p < (unsigned char *)block + 1600; p++) h = (h ^ *p) * 16777619u;
    printf("%08x\n", h);
    free(block);
  }
}
