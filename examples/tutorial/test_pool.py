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


def test_a_connection_is_used_again(pool: Pool) -> None:
    assert pool.connection_to("db") is pool.connection_to("db")


def test_each_host_has_its_own(pool: Pool) -> None:
    assert pool.connection_to("db") is not pool.connection_to("cache")
