import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.cost.targets.interface import AddressMode
from lanewise.cost.targets.selection import target_named
from lanewise.ir.module import Module
from lanewise.ir.operations import OPERATIONS, REDUCTIONS
from lanewise.ir.types import DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, PTR, FloatType, integer, vector

X86 = "x86_64-linux-gnu"
SSE2, AVX2, ZEN4 = (target_named(X86, cpu) for cpu in ("x86-64", "x86-64-v3", "znver4"))
NEON, AMDGPU = target_named("aarch64-linux-gnu"), target_named("amdgcn-amd-amdhsa", "gfx1030")
NVPTX, GENERIC = target_named("nvptx64-nvidia-cuda"), target_named("riscv64-linux-gnu")
CPUS = [SSE2, AVX2, ZEN4, NEON]


def weights(target, body, parameters):
    function = Module(f"\ndefine void @f({parameters}) {{\n{body}\n  ret void\n}}\n").parse("f")
    return [target.cost(each).weight for each in function.instructions()[:-1]]


@pytest.mark.parametrize("target", CPUS)
def test_an_add_weighs_one_and_a_division_more(target):
    assert target.operation("add", I32).weight == target.operation("add", vector(I32, 4)).weight == 1
    assert target.operation("fdiv", FLOAT).weight > 3
    assert target.operation("sdiv", vector(I32, 4)).weight > 4 * target.operation("sdiv", I32).weight


def test_a_type_pays_for_each_register_that_it_takes():
    assert [each.operation("fadd", vector(FLOAT, 16)).weight for each in CPUS] == [4, 2, 1.5, 4]
    assert [each.registers(vector(DOUBLE, 6)) for each in CPUS] == [3, 2, 1, 3]


@pytest.mark.parametrize("target", CPUS)
@pytest.mark.parametrize("lanes", [3, 7])
def test_odd_lanes_compute_as_a_full_vector_and_are_stored_in_pieces(target, lanes):
    odd, full = vector(FLOAT, lanes), vector(FLOAT, lanes + 1)
    assert target.operation("fmul", odd).weight == target.operation("fmul", full).weight
    assert target.store(odd).weight > target.store(full).weight


def test_an_instruction_that_the_cpu_lacks_is_dear():
    assert SSE2.operation("mul", vector(I32, 4)).weight > 3 * AVX2.operation("mul", vector(I32, 4)).weight
    assert AVX2.operation("mul", vector(I64, 4)).weight > 3 * ZEN4.operation("mul", vector(I64, 4)).weight


@pytest.mark.parametrize(
    ("target", "type", "mask", "weight"),
    [
        (AVX2, vector(FLOAT, 8), (0, 1, 2, 3), 0),  # the low half is the same register
        (AVX2, vector(FLOAT, 8), (4, 5, 6, 7), 1),
        (SSE2, vector(FLOAT, 8), (4, 5, 6, 7), 0),  # the second register of two
        (AVX2, vector(FLOAT, 4), tuple(range(8)), 1),  # vinsertf128
        (SSE2, vector(FLOAT, 4), tuple(range(8)), 0),
        (AVX2, vector(FLOAT, 8), (1, 0, 3, 2, 5, 4, 7, 6), 1),
        (AVX2, vector(FLOAT, 8), (0, 2, 4, 6, 8, 10, 12, 14), 2),  # vshufps, then across the halves
        (AVX2, vector(FLOAT, 4), (0, 5, 2, 7), 1),
        (SSE2, vector(FLOAT, 4), (0, 5, 2, 7), 2),  # no blend
        (NEON, vector(FLOAT, 4), (0, 4, 1, 5), 1),  # zip1
        (NEON, vector(I16, 8), (0, 8, 1, 9, 2, 10, 3, 11), 1),
    ],
)
def test_shuffles_are_priced_by_mask(target, type, mask, weight):
    assert target.shuffle(type, mask).weight == weight


def test_extracts_are_priced_by_lane():
    assert [AVX2.extract(vector(FLOAT, 8), lane).weight for lane in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert AVX2.extract(vector(I32, 4), 0).weight == 1


def test_a_gather_pays_for_joining_the_halves():
    assert [AVX2.gather(vector(FLOAT, lanes), ["value"] * lanes).weight for lanes in (4, 8)] == [3, 7]


def test_an_extension_of_a_load_is_cheaper():
    narrow, wide = vector(I8, 8), vector(I32, 8)
    assert AVX2.cast("zext", narrow, wide, of_load=True).weight < AVX2.cast("zext", narrow, wide).weight


@pytest.mark.parametrize(("predicate", "chosen", "weight"), [("olt", "%b", 1), ("ole", "%b", 2.5), ("olt", "%c", 2.5)])
def test_a_float_compare_and_select_may_be_one_instruction(predicate, chosen, weight):
    body = f"  %t = fcmp {predicate} float %a, %b\n  %m = select i1 %t, float %a, float {chosen}"
    assert sum(weights(AVX2, body, "float %a, float %b, float %c")) == weight


def test_a_gpu_packs_only_16_bit_lanes_and_extracts_for_free():
    assert AMDGPU.operation("fadd", vector(HALF, 2)).weight == AMDGPU.operation("fadd", HALF).weight
    assert AMDGPU.operation("fadd", vector(FLOAT, 4)).weight >= 2 * AMDGPU.operation("fadd", FLOAT).weight
    assert AMDGPU.extract(vector(FLOAT, 4), 3).weight == 0


@pytest.mark.parametrize(
    ("target", "mode", "access", "space", "folds"),
    [
        (AVX2, AddressMode(scale=8, offset=100), FLOAT, 0, True),
        (AVX2, AddressMode(scale=12), FLOAT, 0, False),
        (NEON, AddressMode(scale=8), DOUBLE, 0, True),
        (NEON, AddressMode(scale=8), vector(DOUBLE, 2), 0, False),
        (NEON, AddressMode(scale=8, offset=8), DOUBLE, 0, False),
        (NEON, AddressMode(offset=4095 * 8), DOUBLE, 0, True),
        (NEON, AddressMode(offset=4095 * 8), FLOAT, 0, False),
        (AMDGPU, AddressMode(offset=60000), FLOAT, 3, True),
        (AMDGPU, AddressMode(offset=60000), FLOAT, 1, False),
        (NVPTX, AddressMode(offset=60000), FLOAT, 0, True),
        (NVPTX, AddressMode(scale=1), FLOAT, 0, False),
    ],
)
def test_addressing_modes(target, mode, access, space, folds):
    assert target.folds_address(mode, access, space) == folds


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from([*CPUS, AMDGPU, NVPTX, GENERIC]),
    st.sampled_from([I1, I8, I16, I32, I64, integer(24), integer(128), HALF, FLOAT, DOUBLE, PTR]),
    st.integers(1, 70),
    st.data(),
)
def test_every_question_about_every_type_has_an_answer(target, element, lanes, data):
    type, lane = vector(element, lanes), data.draw(st.integers(0, lanes - 1))
    mask = tuple(data.draw(st.lists(st.integers(-1, 2 * lanes - 1), min_size=1, max_size=20)))
    joins = [
        op
        for op in REDUCTIONS
        if (op in ("fadd", "fmul") or (op.startswith("m") and op != "mul")) == isinstance(element, FloatType)
    ]
    costs = [
        target.load(type),
        target.store(type),
        target.shuffle(type, mask),
        target.broadcast(type),
        target.spill(type),
    ]
    costs += [target.insert(type, lane), target.extract(type, lane), target.gather(type, ["value"] * lanes)]
    costs += [target.operation(op, type) for op, each in OPERATIONS.items() if each.kind in ("binary", "intrinsic")]
    costs += [target.reduction(op, type) for op in joins]
    assert all(0 <= figure < 1e6 for cost in costs for figure in cost)
    assert target.load(type).weight > 0


@pytest.mark.parametrize("target", [AVX2, ZEN4])
@pytest.mark.parametrize("op", ["fdiv", "sqrt"])
@pytest.mark.parametrize("element", [FLOAT, DOUBLE])
def test_a_wide_division_weighs_no_more_than_its_halves(target, op, element):
    lanes = target.vector_bits // element.bits
    assert (
        target.operation(op, vector(element, lanes)).weight
        <= 2 * target.operation(op, vector(element, lanes // 2)).weight
    )


@pytest.mark.parametrize("target", CPUS)
@pytest.mark.parametrize("op", ["sdiv", "udiv", "srem", "urem"])
@pytest.mark.parametrize("element", [I32, I64])
def test_a_division_that_goes_lane_by_lane_weighs_more_than_its_scalars(target, op, element):
    assert target.operation(op, vector(element, 2)).weight > 2 * target.operation(op, element).weight
