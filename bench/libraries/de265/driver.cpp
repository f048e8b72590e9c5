/* The decoder's sample functions, on blocks of the sizes that streams mostly have. */
#include "stage.h"

#include <fallback.h>

enum { SIDE = 256, STRIDE = SIDE + 16, EDGE = 8 * STRIDE + 8 };
static const int sizes[] = {8, 16, 8, 32, 16, 4, 8, 64};
static acceleration_functions f;
static uint8_t *pixels, out8[SIDE * SIDE];
static uint16_t deep[STRIDE * STRIDE], out16[SIDE * SIDE];
static int16_t first[SIDE * SIDE], second[SIDE * SIDE], scratch[80 * 80], levels[32 * 32];

template <class Work> static void blocks(Work work) {
  int n = 0;
  for (int top = 0; top < SIDE; top += 64)
    for (int left = 0; left < SIDE; left += 64)
      for (int side = sizes[(top / 16 + left / 64) % 8], y = top; y < top + 64; y += side)
        for (int x = left; x < left + 64; x += side) work(y * SIDE + x, EDGE + y * STRIDE + x, side, n++);
}

static void luma(const void *from, int size, int depth) {
  blocks([=](int to, int at, int side, int n) {
    f.put_hevc_qpel(first + to, SIDE, (const char *)from + at * size, STRIDE, side, side, scratch, n % 4, n / 4 % 4, depth);
  });
}

static void chroma(const void *from, int size, int depth) {
  blocks([=](int to, int at, int side, int n) {
    f.put_hevc_epel_hv(second + to, SIDE, (const char *)from + at * size, STRIDE, side, side, n % 8, n / 8 % 8, scratch, depth);
  });
}

static void weigh(void *out, int size, int depth) {
  for (int pass = 0; pass < 8; pass++)
    blocks([=](int to, int, int side, int n) {
      void *p = (char *)out + to * size;
      switch ((n + pass) % 4) {
      case 0: return f.put_unweighted_pred(p, SIDE, first + to, SIDE, side, side, depth);
      case 1: return f.put_weighted_pred_avg(p, SIDE, first + to, second + to, SIDE, side, side, depth);
      case 2: return f.put_weighted_pred(p, SIDE, first + to, SIDE, side, side, 60, 3, 20 - depth, depth);
      case 3: return f.put_weighted_bipred(p, SIDE, first + to, second + to, SIDE, side, side, 60, 3, 68, 1, 20 - depth, depth);
      }
    });
}

static void inverse(void) {
  blocks([](int to, int, int side, int) {
    if (side < 64) f.transform_add_8[__builtin_ctz(side) - 2](out8 + to, levels, SIDE);
  });
}

static void forward(void) {
  blocks([](int to, int, int side, int n) {
    if (side < 64) (n % 2 ? f.fwd_transform_8 : f.hadamard_transform_8)[__builtin_ctz(side) - 2](second + to / 2, first + to, SIDE);
  });
}

int main(int argc, char **argv) {
  init_acceleration_functions_fallback(&f);
  pixels = photo(STRIDE, STRIDE, 1);
  for (int i = 0; i < STRIDE * STRIDE; i++) deep[i] = pixels[i] * 4 + i % 3;
  for (int i = 0; i < 40; i++) levels[i] = 300 * noise() / (1 + i);
  STAGE("luma_10_bits", first, sizeof first, luma(deep, 2, 10));
  STAGE("chroma_10_bits", second, sizeof second, chroma(deep, 2, 10));
  STAGE("weights_10_bits", out16, sizeof out16, weigh(out16, 2, 10));
  STAGE("luma", first, sizeof first, luma(pixels, 1, 8));
  STAGE("chroma", second, sizeof second, chroma(pixels, 1, 8));
  STAGE("weights", out8, sizeof out8, weigh(out8, 1, 8));
  STAGE("inverse_transform", out8, sizeof out8, memset(out8, 99, sizeof out8), inverse());
  STAGE("forward_transform", second, sizeof second, forward());
}
