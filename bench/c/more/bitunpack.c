// bench: out:u32[8]@4 in:u32[3]@4
void kernel(unsigned *o, const unsigned *in) {
  o[0] = in[0] & 4095;
  o[1] = in[0] >> 12 & 4095;
  o[2] = (in[0] >> 24 | in[1] << 8) & 4095;
  o[3] = in[1] >> 4 & 4095;
  o[4] = in[1] >> 16 & 4095;
  o[5] = (in[1] >> 28 | in[2] << 4) & 4095;
  o[6] = in[2] >> 8 & 4095;
  o[7] = in[2] >> 20;
}
