import pytest
from support import assert_same_behaviour, optimize


@pytest.fixture
def slp():
    """Vectorizes a module, runs it beside the original, and returns its text."""

    def vectorized(ir, run=True, passes="slp-vectorizer", **options):
        text = optimize(ir, passes, **options).text
        if run is not False:
            assert_same_behaviour(ir, text, **({} if run is True else run))
        return text

    return vectorized
