import os
import shutil

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def clang():
    """The path of a clang 22."""
    return shutil.which(os.environ.get("LANEWISE_CLANG", "clang-22")) or pytest.skip("there is no clang 22")
