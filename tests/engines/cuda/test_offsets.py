"""Values more than 2**31 places into a matrix, where a 32-bit offset would wrap.

The matrices are sparse files, and only their last rows are touched.
"""

from tempfile import NamedTemporaryFile

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from gpubench.engines.forest.model import GINI, Rules
from gpubench.engines.svm.model import Kernel

ROWS, FEATURES = 3_000_000, 768


def zeros(shape, dtype):
    import torch

    with NamedTemporaryFile() as file:
        size = int(np.prod(shape))
        return torch.from_file(file.name, True, size, dtype=dtype, device="cpu").view(shape)


def products_of_last_rows(last, gamma, change):
    import torch

    from gpubench.engines.svm.cuda.encoding import CudaEncoded
    from gpubench.engines.svm.cuda.products import kernel_blocks, update_gradient

    with torch.device("cpu"):
        words, terms = zeros((ROWS, FEATURES), torch.int8), torch.zeros(ROWS, dtype=torch.int32)
        words[-128:], terms[-128:] = torch.tensor(last), torch.tensor((last**2).sum(axis=1))
        scale = torch.tensor([gamma], dtype=torch.float64)
        encoded = CudaEncoded(Kernel("rbf"), torch.float32, words, terms, scale, terms)
        rows = torch.arange(ROWS - 128, ROWS, dtype=torch.int32)[None]
        gradient = torch.zeros(1, 128, dtype=torch.float64)
        update_gradient(encoded, rows, gradient, torch.tensor([0]), rows, torch.tensor(change))
        block = kernel_blocks(encoded, rows, encoded, rows, torch.float32)
    return block[0].numpy(), gradient[0].numpy()


def test_the_svm_reaches_the_last_rows(interpreter):
    rng = np.random.default_rng(0)
    last, change = rng.integers(-128, 128, (128, FEATURES)), rng.normal(size=(1, 128))
    block, gradient = interpreter(products_of_last_rows, last, 1e-7, change)
    expected = rbf_kernel(last, gamma=1e-7)
    assert block == pytest.approx(expected, abs=1e-6)
    assert gradient == pytest.approx(-expected @ change[0], abs=1e-4)


def split_last_rows(column, labels):
    """Only the last feature varies."""
    import torch

    from gpubench.engines.forest.cuda.draw import draw_features
    from gpubench.engines.forest.cuda.partition import partition
    from gpubench.engines.forest.cuda.search import best_splits
    from gpubench.engines.forest.cuda.table import CudaCodedRows, Entries

    count, rules = len(column), Rules(GINI, 1, 1, 2, 1, 0.0, 0.0)
    with torch.device("cpu"):
        values, codes = zeros((ROWS, FEATURES), torch.float32), zeros((FEATURES, ROWS), torch.uint8)
        values[-count:, -1] = codes[-1, -count:] = torch.tensor(column)
        rows = torch.arange(ROWS - count, ROWS, dtype=torch.int32)
        entries = Entries(rows, torch.tensor(labels).int(), torch.ones(count).half())
        table, node = (
            CudaCodedRows(values, codes, entries.labels),
            torch.tensor([[0, count, 0, 1]]).int(),
        )
        drawn = draw_features(table, entries, node, torch.tensor([0]), 1)
        feature, cut, _ = best_splits(table, entries, node, drawn, rules, torch.zeros(1), True)
        _, children, threshold = partition(table, entries, node, feature, cut)
    return feature.item(), threshold.item(), children.tolist()


def test_the_forest_reaches_the_last_feature_of_the_last_rows(interpreter):
    feature, threshold, children = interpreter(split_last_rows, [9, 2, 7, 4, 8], [1, 0, 1, 0, 1])
    assert (feature, threshold) == (FEATURES - 1, 5.5)
    assert children == [[0, 2, 0, 0], [2, 3, 1, 1]]
