import pytest

from releasing import BATCHES, FIVE_DAYS, commit, shop


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    space = shop(tmp_path_factory.mktemp("windowed") / "shop")
    commit(space)
    return space


@pytest.fixture(scope="session")
def built_batches(tmp_path_factory):
    space = shop(tmp_path_factory.mktemp("batched") / "shop", BATCHES, flags=FIVE_DAYS)
    commit(space)
    return space


@pytest.fixture
def windowed(built_shop, tmp_path):
    """A committed shop whose `sales` uses weir_window, at its first release."""
    return built_shop.copy(tmp_path / "shop")


@pytest.fixture
def batched(built_batches, tmp_path):
    """The same with a microbatch model, whose five batches are releases 1 to 5."""
    return built_batches.copy(tmp_path / "shop")
