"""`lanewise verify`: what it pairs, what it prints, and its exit status."""

import pytest
from support import lanewise, optimize
from unrolled import each, kernel

from lanewise.cli.main import main
from lanewise.llvm import exchange


def function(name, body):
    return f"define <2 x i8> @{name}(<2 x i8> %x) {{\n  %r = {body}\n  ret <2 x i8> %r\n}}\n"


OLD, RIGHT = "mul <2 x i8> %x, <i8 4, i8 8>", "shl <2 x i8> %x, <i8 2, i8 3>"
WRONG, UNKNOWN = "shl <2 x i8> %x, <i8 2, i8 2>", "load volatile <2 x i8>, ptr null"


@pytest.fixture
def verify(tmp_path, capsys):
    def run(*modules, flags=()):
        paths = [tmp_path / f"{at}.ll" for at in range(len(modules))]
        for path, module in zip(paths, modules):
            path.write_bytes(module if isinstance(module, bytes) else module.encode())
        return main(["verify", *flags, *map(str, paths)]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("bodies", "status"), [([RIGHT, OLD], 0), ([RIGHT, UNKNOWN], 3), ([UNKNOWN, WRONG], 1), ([WRONG, UNKNOWN], 1)]
)
def test_the_worst_function_sets_the_status(verify, bodies, status):
    old = function("a", OLD) + function("b", OLD)
    assert verify(old, function("b", bodies[1]) + function("a", bodies[0]))[0] == status
    within = function("src", OLD) + function("src_b", OLD) + function("tgt", bodies[0]) + function("tgt_b", bodies[1])
    assert verify(within)[0] == status


def test_a_refutation_shows_the_inputs_the_lane_and_both_values(verify):
    assert verify(function("f", OLD), function("f", WRONG))[1].splitlines() == [
        "@f: refuted",
        "  lane 1 of the result differs",
        "    old: -120 (0x88)",
        "    new: -60 (0xc4)",
        "  with the inputs",
        "    <2 x i8> %x = <97 (0x61), 49 (0x31)>",
    ]


def test_bitcode_and_text_as_editors_save_it(verify):
    saved = "\ufeff" + function("f", RIGHT).replace("\n", "\r\n")
    assert verify(exchange.bitcode(function("f", OLD)), saved) == (0, "@f: proved\n")


def test_a_function_without_a_partner_is_named(verify):
    status, said = verify(function("f", OLD) + function("gone", OLD), function("f", RIGHT))
    assert status == 0 and "@gone: skipped" in said


def test_the_budget(verify):
    count = "call <2 x i8> @llvm.ctpop(<2 x i8> %x)"
    reversed_first = "%y = call <2 x i8> @llvm.bitreverse(<2 x i8> %x)\n  %r = " + count.replace("%x", "%y")
    hard = function("src", count) + function("tgt", count).replace("%r = " + count, reversed_first)
    assert verify(hard)[0] == 0
    assert verify(hard, flags=["-steps=0"]) == (3, "@tgt: not decided: the solver ran out of steps\n")


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        (["define void @src( {"], "0.ll:1:"),
        ([function("f", OLD)], "no pair of @src and @tgt"),
        ([function("f", OLD), function("g", OLD)], "no function of the same name"),
        ([], "required"),
    ],
)
def test_bad_input(verify, modules, message):
    status, said = verify(*modules)
    assert status == 2 and message in said


def test_it_checks_the_output_of_opt_from_a_pipe(tmp_path):
    ir = kernel(
        "void (ptr noalias %a, i64 %k)", each(4, "%x$ = load i64, %a[$]; %y$ = xor i64 %x$, %k; store i64 %y$, %a[$]")
    )
    (tmp_path / "in.ll").write_text(ir)
    vectorized = optimize(ir)
    assert vectorized.changed
    done = lanewise("verify", tmp_path / "in.ll", "-", input=vectorized.text)
    assert (done.returncode, done.stdout) == (0, "@f: proved\n")


@pytest.mark.parametrize(("linkage", "status"), [("", 3), ("internal", 0)])
def test_a_global_that_no_function_names_counts_if_other_modules_see_it(verify, linkage, status):
    found, said = verify(*(f"@g = {linkage} global i8 {value}\n" + function("f", OLD) for value in (1, 2)))
    assert found == status and ("@g: not decided" in said) == bool(status)


def test_within_one_file_a_cpu_is_part_of_the_calling_convention(verify):
    wide = "define <8 x float> @{}(<8 x float> %x) {} {{ ret <8 x float> %x }}\n"
    assert verify(wide.format("src", "") + wide.format("tgt", '"target-features"="+avx"'))[0] == 3
