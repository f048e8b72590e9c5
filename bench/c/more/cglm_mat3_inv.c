// bench: in:f32[9] out:f32[9]
#include "../real/cglm_scalar.h"

void kernel(mat3 a, mat3 o) { glm_mat3_inv(a, o); }
