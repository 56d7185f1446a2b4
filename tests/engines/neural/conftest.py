import pytest
import torch


@pytest.fixture(autouse=True, scope="module")
def _one_torch_thread():
    """On tensors this small, more threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
