// bench: in:f32[6] in:f32[9] out:f32[3] ret:i32
typedef struct {
  float x, y, z;
} V;

static inline V sub(V a, V b) { return (V){a.x - b.x, a.y - b.y, a.z - b.z}; }

static inline V cr(V a, V b) { return (V){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

static inline float dot(V a, V b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

int kernel(const V *r, const V *t, float *o) {
  V e1 = sub(t[1], t[0]), e2 = sub(t[2], t[0]), p = cr(r[1], e2);
  float inv = 1 / dot(e1, p);
  V s = sub(r[0], t[0]), q = cr(s, e1);
  float u = dot(s, p) * inv, v = dot(r[1], q) * inv;
  o[0] = dot(e2, q) * inv;
  o[1] = u;
  o[2] = v;
  return u >= 0 && v >= 0 && u + v <= 1;
}
