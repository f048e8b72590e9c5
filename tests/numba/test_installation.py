"""`lanewise.install` and `lanewise run`."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from jitted import floats, has_vector
from numba.core.registry import CPUDispatcher
from numba.extending import overload

import lanewise
from lanewise.drivers.numba.dispatcher import Dispatcher


@pytest.fixture(autouse=True)
def undone():
    yield
    lanewise.uninstall()


def inverses(values):
    out = np.empty_like(values)
    for i in range(len(values)):
        out[i] = 1 / values[i]
    return out


def test_it_can_be_limited_and_undone():
    def kind(*packages):
        lanewise.install(*packages)
        return type(numba.njit(inverses))

    assert [kind(), kind("other", __name__), kind(__name__[:-1])] == [Dispatcher, Dispatcher, CPUDispatcher]
    lanewise.install()
    assert type(lanewise.njit(lanewise=False)(inverses)) is CPUDispatcher
    lanewise.uninstall()
    assert type(numba.njit(inverses)) is CPUDispatcher
    with pytest.raises(ValueError, match="not 'scikit-learn'"):
        lanewise.install("scikit-learn")


def test_overloads_cfuncs_jitclasses_and_stencils_follow():
    def stub(values):
        pass

    def invert(data, count):
        values = numba.carray(data, count)
        for i in range(count):
            values[i] = 1 / values[i]

    lanewise.install()
    overload(stub)(lambda values: inverses)
    caller = numba.njit(lambda values: stub(values))
    assert np.array_equal(caller(floats(50)), 1 / floats(50)) and has_vector(caller, "fdiv")
    assert "fdiv <" in numba.cfunc("void(CPointer(f8), i8)")(invert).inspect_llvm()

    @numba.experimental.jitclass([])
    class Empty:
        def __init__(self):
            pass

    assert type(Empty.class_type.jit_methods["__init__"]) is Dispatcher
    kernel = numba.stencil(lambda a: a[-1] / a[1])
    assert np.array_equal(numba.njit(lambda a: kernel(a))(v := floats(50))[1:-1], v[:-2] / v[2:])


def test_numbas_decorators_may_be_rebound_to_ours(monkeypatch):
    monkeypatch.setattr(numba, "njit", lanewise.njit)
    assert numba.njit(lambda x: x + 1)(1) == 2


def test_run_reaches_workers_and_passes_arguments_on(tmp_path):
    (tmp_path / "job.py").write_text("""
import multiprocessing, sys

def compiler(_):
    import numba
    return type(numba.njit(lambda: 0)).__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.map(compiler, [0]), *sys.argv[1:])
    sys.exit(5)
""")
    command = [sys.executable, "-m", "lanewise", "run", "job.py", "--only", "-m"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.returncode) == ([Dispatcher.__module__, "--only", "-m"], 5)
