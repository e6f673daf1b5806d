from pathlib import Path

import pytest

from support import world

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of real reference files, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return SHARED


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's data folder, or fetches from a live host."""
    monkeypatch.setenv("SIGHTCHECK_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("SIGHTCHECK_OFFLINE", "1")
    monkeypatch.setenv("LMUData", str(tmp_path_factory.mktemp("LMUData")))


@pytest.fixture(autouse=True)
def no_earlier_calls():
    world.calls.clear()
