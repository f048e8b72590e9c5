// bench: inout:i16[16]{-2000,2000}@2 in:u16[16]{0,9000}@2 in:u16[16]{0,200}@2 ret:i32
int kernel(short *d, const unsigned short *mf, const unsigned short *bias) {
  int nz = 0;
  for (int i = 0; i < 16; i++) {
    if (d[i] > 0)
      d[i] = (bias[i] + d[i]) * mf[i] >> 16;
    else
      d[i] = -((bias[i] - d[i]) * mf[i] >> 16);
    nz |= d[i];
  }
  return !!nz;
}
