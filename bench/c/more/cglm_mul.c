// bench: in:f32[16]@16 in:f32[16]@16 out:f32[16]@16
#include "../real/cglm_scalar.h"

void kernel(mat4 a, mat4 b, mat4 o) { glm_mul(a, b, o); }
