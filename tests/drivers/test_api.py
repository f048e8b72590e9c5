"""`lanewise.optimize`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import X86, assert_same_behaviour

import lanewise
from lanewise.llvm import exchange
from lanewise.pipeline import PASSES

IR = """
define i32 @second_lanes(<4 x i32> %a, <4 x i32> %b) {
  %x = extractelement <4 x i32> %a, i32 1
  %y = extractelement <4 x i32> %b, i32 1
  %sum = add i32 %x, %y
  ret i32 %sum
}
"""


@pytest.mark.parametrize("ir", [IR, IR.encode(), exchange.bitcode(IR)], ids=["str", "bytes", "bitcode"])
def test_takes_text_or_bitcode(ir):
    text = lanewise.optimize(ir, passes=["vector-combine"], triple=X86, cpu="x86-64-v3")
    assert "add <4 x i32>" in text
    assert_same_behaviour(IR, text)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ir": "define"}, "<input>:1:7"),
        ({"passes": "vector-combine, nothing"}, "unknown pass 'nothing'"),
        ({"cpu": "pentium9"}, "unknown CPU"),
    ],
)
def test_bad_input_raises(keywords, message):
    with pytest.raises(lanewise.InputError, match=message):
        lanewise.optimize(**{"ir": IR, "triple": X86} | keywords)


def test_an_unknown_feature_warns():
    with pytest.warns(lanewise.LanewiseWarning, match="nonsense"):
        lanewise.optimize(IR, triple=X86, features="+nonsense")


def test_threads_get_the_same_text():
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: lanewise.optimize(IR, triple=X86), range(8)))
    assert texts == {lanewise.optimize(IR, triple=X86)}


@pytest.mark.parametrize("strict", ["0", "1"])
def test_an_internal_error_is_fatal_only_when_strict(monkeypatch, strict):
    monkeypatch.setenv("LANEWISE_STRICT", strict)
    monkeypatch.setitem(PASSES, "vector-combine", lambda session: 1 / 0)
    expectation = pytest.raises(lanewise.InternalError) if strict == "1" else pytest.warns(lanewise.LanewiseWarning)
    with expectation as caught:
        assert "add i32 %x, %y" in lanewise.optimize(IR, passes="vector-combine", triple=X86)
    assert "@second_lanes" in str(caught.value if strict == "1" else caught[0].message)
