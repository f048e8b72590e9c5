// bench: in:u8[16] in:i8[32] ret:i32
int kernel(const unsigned char *q, const signed char *y) {
  int s = 0;
  for (int j = 0; j < 16; j++) s += ((q[j] & 15) - 8) * y[j] + ((q[j] >> 4) - 8) * y[j + 16];
  return s;
}
