from concurrent.futures import ThreadPoolExecutor

import pytest
from pool import Pool


@pytest.fixture
def pool() -> Pool:
    return Pool()


def test_workers_share_a_connection(pool: Pool) -> None:
    with ThreadPoolExecutor(2) as workers:
        first, second = workers.map(pool.connection_to, ["db", "db"])
    assert first is second
