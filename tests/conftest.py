import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    return Path(os.environ["SLTUNET_TEST_DATA"])
