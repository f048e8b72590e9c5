"""Control: relaxation in place."""

OVERLAP = [(0, 1)]


def build(jit):
    @jit
    def gauss_seidel(u, f, h):
        change = 0.0
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                new = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - h * h * f[i, j])
                change = max(change, abs(new - u[i, j]))
                u[i, j] = new
        return change

    return gauss_seidel


def make_args(rng):
    return *rng.random((2, 100, 100)), 0.01
