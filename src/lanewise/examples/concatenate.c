// Places `count` objects of a scene: each world matrix is the product of a parent's matrix and a local one.
// concatenate.ll is this file after clang's scalar passes, less the lines that name a machine:
//   clang-22 -O3 -fno-slp-vectorize -fno-vectorize -fno-discard-value-names -S -emit-llvm concatenate.c
void concatenate(float *restrict world, const float *restrict parent, const float *restrict local, long count) {
  for (long n = 0; n < count; n++, world += 16, parent += 16, local += 16)
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++) {
        const float *row = parent + 4 * i;
        world[4 * i + j] = row[0] * local[j] + row[1] * local[4 + j] + row[2] * local[8 + j] + row[3] * local[12 + j];
      }
}
