import pytest

import gpubench


def pytest_addoption(parser):
    group = parser.getgroup("gpubench")
    group.addoption(
        "--data", default="mnist", metavar="NAME|PATH", help="The data set. Default: mnist."
    )
    group.addoption(
        "--train-size",
        default="2000",
        metavar="N|all",
        help="Fit on a seeded, stratified subset of at most this many rows. Default: 2000.",
    )


@pytest.fixture(scope="session")
def data(pytestconfig):
    try:
        return gpubench.load(pytestconfig.getoption("data"))
    except ValueError as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def train_size(pytestconfig, data):
    size = pytestconfig.getoption("train_size")
    if size == "all":
        return len(data.y_train)
    if not size.isdecimal():
        pytest.exit(
            f"--train-size takes a number or all, not {size!r}.", pytest.ExitCode.USAGE_ERROR
        )
    return min(int(size), len(data.y_train))
