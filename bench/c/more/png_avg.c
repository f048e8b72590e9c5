// bench: inout:u8[132] in:u8[132] val:i32{32}
void kernel(unsigned char *r, const unsigned char *u, int n) {
  for (int i = 0; i < n; i++, r += 4, u += 4)
    for (int k = 0; k < 4; k++) r[4 + k] += (r[k] + u[4 + k]) >> 1;
}
