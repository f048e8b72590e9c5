// bench: in:f32[4] in:f32[3] out:f32[3]
#include "../real/cglm_scalar.h"

void kernel(versor a, vec3 v, vec3 o) { glm_quat_rotatev(a, v, o); }
