// bench: in:f32[3] in:f32[3] in:f32[3] out:f32[16]
#include "../real/cglm_scalar.h"

void kernel(vec3 a, vec3 b, vec3 c, mat4 o) { glm_lookat(a, b, c, o); }
