// bench: inout:u8[16] in:u8[16]{0,3}
// Draws a row of a sprite, in which 0 is transparent.
void kernel(unsigned char *screen, const unsigned char *sprite) {
  for (int i = 0; i < 16; i++)
    if (sprite[i]) screen[i] = sprite[i] + 16;
}
