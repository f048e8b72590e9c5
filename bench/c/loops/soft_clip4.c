// bench: out:f32[4]@4 in:f32[4]{-3,3}@4 in:f32[4]{0.5,2}
// A soft limiter on one frame of four channels: a small branch for each.
void kernel(float *out, const float *in, const float *knee) {
  for (int c = 0; c < 4; c++) {
    float x = in[c], k = knee[c];
    if (x > k) x = k + (x - k) / (1 + (x - k) * (x - k));
    out[c] = x;
  }
}
