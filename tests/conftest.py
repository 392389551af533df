import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from semicvx.files import Reading, read_dataset

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The matrices are tiny, and parallel test workers would fight over the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("SEMICVX_DATA"):
        pytest.skip("set SEMICVX_DATA to the folder of the public data sets")
    return Path(os.environ["SEMICVX_DATA"])


@pytest.fixture
def read(tmp_path):
    """Save some content as a file, and read it."""

    def read(content, name="in.csv", target="y", **reading):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset([path], Reading(target, **reading))

    return read
