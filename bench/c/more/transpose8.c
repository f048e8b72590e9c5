// bench: out:i16[64] in:i16[64]
void kernel(short *o, const short *a) {
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j++) o[8 * i + j] = a[8 * j + i];
}
