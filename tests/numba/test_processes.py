"""Functions that outlive their process: on disk, in a pickle, on other workers."""

import multiprocessing
import os
import pickle
import runpy
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
from distributed import Client, LocalCluster
from jitted import fast_code, floats, has_vector, run_elsewhere

import lanewise
from lanewise.drivers.numba import cache

SOURCE = """
import numpy as np

def inverses(values):
    out = np.empty_like(values)
    for i in range(values.shape[0]):
        out[i] = 1 / values[i]
    return out
"""


def source_in(folder):
    if not (folder / "kernel.py").exists():  # Numba before 0.68 knows a source by its date
        (folder / "kernel.py").write_text(SOURCE)
    return runpy.run_path(str(folder / "kernel.py"), run_name=__name__)["inverses"]


def test_the_cache_keeps_compilers_and_builds_apart(tmp_path, monkeypatch):
    def is_loaded(jit):
        function = jit(cache=True)(source_in(tmp_path))
        assert np.array_equal(function(floats(50)), 1 / floats(50))
        assert jit is numba.njit or "fdiv <" in fast_code(function)
        return bool(function.stats.cache_hits)

    assert [is_loaded(jit) for jit in (numba.njit, lanewise.njit) * 2] == [False, False, True, True]
    monkeypatch.setattr(cache, "_BUILD", "another")
    assert not is_loaded(lanewise.njit)


def test_the_cache_keeps_options_and_settings_apart(tmp_path, monkeypatch):
    def is_loaded(**options):
        function = lanewise.njit(cache=True, **options)(python_function)
        function(floats(5))
        return bool(function.stats.cache_hits)

    python_function = source_in(tmp_path)
    assert [is_loaded(fastmath={"arcp", "nsz"}), is_loaded(fastmath={"nsz", "arcp"}), is_loaded()] == [
        False,
        True,
        False,
    ]
    monkeypatch.setattr(numba.config, "LOOP_VECTORIZE", 0)
    assert not is_loaded()


def test_an_edit_of_lanewise_empties_the_cache(tmp_path):
    program = "import kernel, lanewise, numpy; f = lanewise.njit(cache=True)(kernel.inverses); f(numpy.ones(3));"
    command = [sys.executable, "-c", program + "print(len(f.stats.cache_hits))"]
    source_in(tmp_path)
    assert subprocess.check_output(command, cwd=tmp_path) == b"0\n"
    copy = shutil.copytree(lanewise.__path__[0], tmp_path / "lanewise")  # the working folder comes first
    assert subprocess.check_output(command, cwd=tmp_path) == b"1\n"
    (copy / "pipeline.py").write_text((copy / "pipeline.py").read_text() + "\n")
    assert subprocess.check_output(command, cwd=tmp_path) == b"0\n"


def test_the_cache_serves_a_later_process_on_the_same_cpu_only(tmp_path):
    program = (
        "import kernel, lanewise, numba, numpy as np; f = lanewise.njit(cache=True)(kernel.inverses);"
        "g = numba.njit(kernel.inverses); x = np.arange(1.0, 51); assert (g(x) == f(x)).all();"
        "print(len(f.stats.cache_hits), f.explain(x).fast_path)"
    )

    def run(**variables):
        environment = {**os.environ, **variables}
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True)

    source_in(tmp_path)
    assert [run(), run(), run(NUMBA_CPU_NAME="generic")] == ["0 True\n", "1 True\n", "0 True\n"]


def test_a_pickle_is_our_function_again(tmp_path, monkeypatch):
    def from_afar(function):
        """A function that this process still knows would not be rebuilt."""
        return pickle.loads(pickle.dumps(function).replace(function._uuid.encode(), str(uuid.uuid4()).encode()))

    function = lanewise.njit("f8[::1](f8[::1])")(source_in(tmp_path))
    assert pickle.loads(pickle.dumps(function)) is function
    assert has_vector(from_afar(function), "fdiv")
    monkeypatch.setenv("LANEWISE_DISABLE", "1")
    assert not has_vector(from_afar(function), "fdiv")


def test_multiprocessing(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result, is_vectorized = pool.submit(run_elsewhere, lanewise.njit(source_in(tmp_path)), floats(50)).result()
    assert np.array_equal(result, 1 / floats(50)) and is_vectorized


def test_dask(tmp_path):
    function, local = lanewise.njit(nogil=True)(source_in(tmp_path)), {"dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=1, host="127.0.0.1", protocol="tcp://", dashboard_address=None, scheduler_kwargs=local
    )
    with cluster, Client(cluster) as client:
        results = client.gather(client.map(function, [floats(50), floats(9)]))
        _, is_vectorized = client.submit(run_elsewhere, function, floats(50)).result()
    assert np.array_equal(results[0], 1 / floats(50)) and np.array_equal(results[1], 1 / floats(9))
    assert is_vectorized
