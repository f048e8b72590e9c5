// bench: inout:f32[384] val:i32{64}
// Particles that fall, and bounce off the floor.
typedef struct { float x, y, z, vx, vy, vz; } particle;

void kernel(particle *p, int n) {
  for (int i = 0; i < n; i++) {
    p[i].vy -= 0.098f;
    p[i].x += p[i].vx * 0.01f;
    p[i].y += p[i].vy * 0.01f;
    p[i].z += p[i].vz * 0.01f;
    if (p[i].y < 0) {
      p[i].y = -p[i].y;
      p[i].vy *= -0.9f;
    }
  }
}
