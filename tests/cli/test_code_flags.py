"""clang's flags and attributes that limit which vector code may be made."""

import re

import pytest

from lanewise.drivers.clang.build import scalar_ir
from lanewise.ir.module import Module
from lanewise.optimizer import run_pipeline
from lanewise.options import Options

SOURCE = """
#define FOUR(i) LANE(i) LANE(i + 1) LANE(i + 2) LANE(i + 3)
#define LANE(i) a[i] = b[i] * b[i] + c[i];
ATTRIBUTE void kernel(TYPE *RESTRICT a, const TYPE *b, const TYPE *c) { FOUR(0) FOUR(4) FOUR(8) FOUR(12) }
"""


@pytest.fixture
def optimized(clang, tmp_path):
    def run(*flags, attribute="", type="float", restrict="restrict"):
        (tmp_path / "kernel.c").write_text(SOURCE)
        macros = [f"-DATTRIBUTE={attribute}", f"-DTYPE={type}", f"-DRESTRICT={restrict}"]
        module = Module(
            scalar_ir([clang], ["--target=x86_64-linux-gnu", "-O3", *macros, *flags, f"{tmp_path}/kernel.c"])
        )
        run_pipeline(module, Options(strict=True))
        return module.function_text("kernel")

    return run


def widest(text):
    return max(map(int, re.findall(r"<(\d+) x ", text)), default=0)


@pytest.mark.parametrize("bits", [128, 256, 512])
def test_the_preferred_width(optimized, bits):
    assert widest(optimized("-march=skylake-avx512", f"-mprefer-vector-width={bits}")) == bits // 32


@pytest.mark.parametrize(
    ("flag", "keywords"),
    [
        ("-mno-sse", {"type": "int"}),
        ("-mgeneral-regs-only", {"type": "int"}),
        ("-mno-implicit-float", {"type": "int"}),
        ("-ffp-model=strict", {}),
        ("-O3", {"attribute": "__attribute__((optnone))"}),
    ],
)
def test_no_vectors(optimized, flag, keywords):
    assert widest(optimized(flag, **keywords)) == 0


def test_optimizing_for_size_adds_no_versioned_copy(optimized):
    assert " br i1 " in optimized("-march=haswell", restrict="")
    assert " br i1 " not in optimized("-march=haswell", "-Os", restrict="")
