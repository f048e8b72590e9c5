import pytest

from lanewise.cost.targets.families import FAMILIES
from lanewise.cost.targets.selection import check_flags, target_for, target_named
from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.options import Options

X86 = "x86_64-linux-gnu"


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "table", "bits"),
    [
        (X86, "", "", "x86-sse2", 128),
        (X86, "haswell", "", "x86-avx2-intel", 256),
        (X86, "znver2", "", "x86-avx2-amd", 256),
        (X86, "znver4", "", "x86-avx512-amd", 512),
        (X86, "znver5", "", "x86-avx512-zen5", 512),
        (X86, "sapphirerapids", "", "x86-avx512-icelake", 256),
        (X86, "", "+AVX2", "x86-avx2-intel", 256),
        (X86, "znver4", "-avx", "x86-sse4", 128),  # what needs AVX goes with it
        (X86, "", "-sse2", "x86-sse2", 0),
        ("arm64-apple-macosx", "apple-m1", "", "aarch64-neon-fp16", 128),
        ("", "skylake", "", "x86-avx2-intel", 256),
        ("", "", "", "generic", 128),
        ("wasm32-unknown-unknown", "", "", "generic", 128),
    ],
)
def test_the_nearest_table_is_chosen(triple, cpu, features, table, bits):
    target = target_named(triple, cpu, features)
    assert (target.name, target.vector_bits) == (table, bits)


@pytest.mark.parametrize(
    ("attributes", "bits"),
    [
        ('"target-cpu"="znver4"', 512),
        ('"target-cpu"="znver4" "prefer-vector-width"="256"', 256),
        ("noimplicitfloat", 0),
    ],
)
def test_a_functions_attributes_decide(attributes, bits):
    module = Module(f"define void @f() #0 {{\n  ret void\n}}\nattributes #0 = {{ {attributes} }}\n")
    assert target_for(module.parse("f"), Options(triple=X86, cpu="x86-64")).vector_bits == bits


def test_an_unknown_cpu_is_refused_and_an_unknown_feature_only_warned_of():
    with pytest.raises(InputError, match="did you mean 'skylake'"):
        check_flags(X86, Options(cpu="skylak"))
    assert check_flags(X86, Options(features="+avx2,+avx3")) == [f"'avx3' is not a feature of {X86}, and is ignored"]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_each_family_has_a_table_and_takes_the_cpu_that_it_was_measured_on(family):
    target = target_named(family.core.triple, family.cpu, family.features)
    assert (target.name, target.vector_registers) == (family.name, family.core.vector_registers)


@pytest.mark.parametrize(("triple", "foreign"), [("aarch64-linux-gnu", "+avx2"), (X86, "+neon,+sve")])
def test_a_feature_of_another_architecture_is_ignored(triple, foreign):
    """Or a pass would emit that architecture's intrinsics."""
    assert target_named(triple, "", foreign).features == target_named(triple).features
