// bench: out:i16[8] in:f32[8]{-2,2}
void kernel(short *o, const float *x) {
  for (int i = 0; i < 8; i++) {
    float v = x[i] * 32768.f;
    v = v > 32767.f ? 32767.f : v < -32768.f ? -32768.f : v;
    o[i] = (short)v;
  }
}
