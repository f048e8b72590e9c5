// bench: out:u8[16] in:u8[96]
#define S(a, b)                                  \
  {                                              \
    unsigned char t = v[a] < v[b] ? v[a] : v[b]; \
    v[b] = v[a] < v[b] ? v[b] : v[a];            \
    v[a] = t;                                    \
  }

void kernel(unsigned char *o, const unsigned char *p) {
  for (int x = 0; x < 16; x++) {
    unsigned char v[9];
    for (int i = 0; i < 9; i++) v[i] = p[i / 3 * 32 + x + i % 3];
    S(1, 2)
    S(4, 5) S(7, 8) S(0, 1) S(3, 4) S(6, 7) S(1, 2) S(4, 5) S(7, 8) S(0, 3) S(5, 8) S(4, 7) S(3, 6) S(1, 4) S(2, 5)
        S(4, 7) S(4, 2) S(6, 4) S(4, 2) o[x] = v[4];
  }
}
