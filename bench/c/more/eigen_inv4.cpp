// bench: out:f64[16] in:f64[16]
#define EIGEN_DONT_VECTORIZE
#include <eigen3/Eigen/Dense>

extern "C" void kernel(Eigen::Matrix4d &o, const Eigen::Matrix4d &a) { o = a.inverse(); }
