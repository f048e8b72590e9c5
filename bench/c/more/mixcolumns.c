// bench: inout:u8[16]
static inline unsigned char xt(unsigned char x) { return x << 1 ^ (x >> 7) * 27; }

void kernel(unsigned char *s) {
  for (int c = 0; c < 4; c++, s += 4) {
    unsigned char a = s[0], b = s[1], d = s[2], e = s[3], t = a ^ b ^ d ^ e;
    s[0] ^= t ^ xt(a ^ b);
    s[1] ^= t ^ xt(b ^ d);
    s[2] ^= t ^ xt(d ^ e);
    s[3] ^= t ^ xt(e ^ a);
  }
}
