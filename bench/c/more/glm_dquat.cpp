// bench: out:f64[4] in:f64[4] in:f64[4]
#define GLM_FORCE_PURE
#include <glm/glm.hpp>
#include <glm/gtc/quaternion.hpp>

extern "C" void kernel(glm::dquat &o, const glm::dquat &a, const glm::dquat &b) { o = a * b * glm::conjugate(a); }
