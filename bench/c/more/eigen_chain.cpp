// bench: inout:f64[256] in:f64[256]
#define EIGEN_DONT_VECTORIZE
#include <eigen3/Eigen/Dense>

extern "C" void kernel(Eigen::Isometry3d *c, const Eigen::Isometry3d *j) {
  for (int i = 1; i < 16; i++) c[i] = c[i - 1] * j[i];
}
