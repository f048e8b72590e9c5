// bench: in:u8[128] val:i64{16} ret:u64
unsigned long kernel(const unsigned char *p, long st) {
  unsigned s = 0, q = 0;
  for (int y = 0; y < 8; y++, p += st)
    for (int x = 0; x < 8; x++) {
      s += p[x];
      q += p[x] * p[x];
    }
  return s + ((unsigned long)q << 32);
}
