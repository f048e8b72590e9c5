// bench: out:u8[64] in:u8[192] in:u8[48] val:i32{64} val:i32{16}
// The nearest entry of a palette, for each pixel.
void kernel(unsigned char *index, const unsigned char *rgb, const unsigned char *palette, int n, int colours) {
  for (int i = 0; i < n; i++) {
    int best = 1 << 30, which = 0;
    for (int c = 0; c < colours; c++) {
      int r = rgb[3 * i] - palette[3 * c], g = rgb[3 * i + 1] - palette[3 * c + 1];
      int b = rgb[3 * i + 2] - palette[3 * c + 2], d = r * r + g * g + b * b;
      if (d < best) best = d, which = c;
    }
    index[i] = which;
  }
}
