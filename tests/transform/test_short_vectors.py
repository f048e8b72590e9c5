"""Short vectors are taken apart only where wider ones come of it."""

from support import assert_same_behaviour, optimize
from unrolled import each, kernel


def pairs(index):
    body = f"%x$ = load <2 x float>, %a[$({index})]; %y$ = fmul <2 x float> %x$, %x$; store <2 x float> %y$, %out[$({index})]"
    return kernel("void (ptr noalias %out, ptr noalias %a)", each(4, body))


def test_adjacent_pairs_become_one_vector():
    text = optimize(pairs("i"), "short-vectors").text
    assert "fmul <8 x float>" in text and "fmul <2 x float>" not in text
    assert_same_behaviour(pairs("i"), text)


def test_scattered_pairs_stay():
    assert not optimize(pairs("i * i * 16"), "short-vectors").changed
