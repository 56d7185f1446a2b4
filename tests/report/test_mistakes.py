from dataclasses import replace

import numpy as np
import pytest

from gpubench.errors import InputError
from gpubench.report import mistakes
from tests.analysis.synthetic import case, record, trials, wrong_on
from tests.report.examples import images


def missing(*row_sets, folder):
    cases = (trials(case(str(i)), [1.0], None, [wrong_on(rows)]) for i, rows in enumerate(row_sets))
    return record(*cases, folder=folder)


def kept(run, data):
    (run.folder / "mistakes.npz").write_bytes(mistakes.encode(run, data.as_showable()))
    return mistakes.read(run)


def test_each_image_is_its_test_row_and_shared_mistakes_come_first(tmp_path):
    run = missing([3, 70], [70, 500], folder=tmp_path)
    data = images(run, (4, 6, 3))
    found = kept(run, data)
    assert list(found) == [70, 3, 500]
    assert (found[500] == np.round(data.x_test[500] * 255).reshape(4, 6, 3)).all()


def test_the_file_is_bounded_and_every_case_keeps_a_share(tmp_path):
    run = missing(*(slice(100 * i, 100 * i + 100) for i in range(50)), folder=tmp_path)
    large = np.broadcast_to(np.float32(0.5), (10_000, 200 * 100))
    found = kept(run, replace(images(run), x_test=large, image_shape=(200, 100, 1)))
    assert np.bincount(np.array(list(found)) // 100).tolist() == [8] * 50
    assert found[0].shape == (48, 24)


def test_standardised_pixels_are_stretched_and_not_wrapped_around(tmp_path):
    run = missing([0], folder=tmp_path)
    pixels = np.array([[-2.0, -1.0, 2.0, 3.0]])
    found = kept(run, replace(images(run), x_test=pixels, image_shape=(1, 4, 1)))
    assert found[0].tolist() == [[0, 51, 204, 255]]


def test_tables_and_perfect_models_leave_no_file(tmp_path):
    run, perfect = missing([1], folder=tmp_path), missing(slice(0), folder=tmp_path)
    assert mistakes.encode(run, replace(images(run), image_shape=None)) is None
    assert mistakes.encode(perfect, images(run)) is None


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"text"])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "mistakes.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"mistakes\.npz is damaged"):
        mistakes.read(record(folder=tmp_path))
