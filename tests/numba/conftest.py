import pytest


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    """A fault of ours must not pass as Numba's own code."""
    monkeypatch.setenv("LANEWISE_STRICT", "1")
    monkeypatch.delenv("LANEWISE_DISABLE", raising=False)
