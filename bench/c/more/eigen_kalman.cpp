// bench: inout:f32[16] in:f32[16] in:f32[16]
#define EIGEN_DONT_VECTORIZE
#include <eigen3/Eigen/Dense>

extern "C" void kernel(Eigen::Matrix4f &p, const Eigen::Matrix4f &f, const Eigen::Matrix4f &q) {
  p = f * p * f.transpose() + q;
}
