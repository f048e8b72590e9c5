// bench: in:f32[16] out:f32[24]
#include "../real/cglm_scalar.h"

void kernel(mat4 a, vec4 *o) { glm_frustum_planes(a, o); }
