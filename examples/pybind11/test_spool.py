import gc

import pytest
from spool import Spool


@pytest.mark.stress(threads=2, replay="untrack.replay.json")
def test_collection_during_destructor() -> None:
    Spool()
    gc.collect(0)
