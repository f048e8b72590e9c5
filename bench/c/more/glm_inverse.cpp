// bench: out:f32[16] in:f32[16]
#define GLM_FORCE_PURE
#include <glm/glm.hpp>

extern "C" void kernel(glm::mat4 &o, const glm::mat4 &a) { o = glm::inverse(a); }
