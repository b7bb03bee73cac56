import pytest
import torch

from support import DEVICES


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(params=DEVICES)
def device(request):
    """The CPU, and a GPU too where there is one."""
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    return request.param


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"PyTorch {torch.__version__}, on: {', '.join(DEVICES)}")
