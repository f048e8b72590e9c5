"""What feeds the pipeline and takes its output: IR files, clang and Numba."""
