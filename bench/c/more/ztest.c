// bench: inout:f32[8] inout:u32[8] in:f32[8] val:i32{0,1000}
// A depth test over a span of pixels.
void kernel(float *depth, unsigned *colour, const float *z, int paint) {
  for (int i = 0; i < 8; i++)
    if (z[i] < depth[i]) depth[i] = z[i], colour[i] = paint;
}
