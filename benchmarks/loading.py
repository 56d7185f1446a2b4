"""Save MNIST in every format, check that it loads back the same, and time the CSV reader.

    python benchmarks/loading.py formats [--rows 60000]
    python benchmarks/loading.py csv

`csv` times `gpubench.load` beside Arrow and pandas, at 60,000 and 600,000 rows of three tables.
Each reads the file into a float32 array. It exits with 1 if loading takes over 1.5 times as long as
the faster of the two.
"""

import argparse
import multiprocessing
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import csv

from gpubench.data.loading import load


def mnist_rows(rows):
    data = load("mnist")
    return np.rint(data.x_train[:rows] * 255).astype(np.uint8), data.y_train[:rows]


def as_table(x, y):
    return pa.table({"label": y, **{f"pixel{at}": column for at, column in enumerate(x.T.copy())}})


def save_idx(path, x, y):
    path.mkdir()
    for kind, array in (("images", x.reshape(-1, 28, 28)), ("labels", y.astype(np.uint8))):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (path / f"train-{kind}.idx{array.ndim}-ubyte").write_bytes(header + array.tobytes())


def save_text(path, x, y):
    options = csv.WriteOptions(delimiter="\t" if ".tsv" in path.name else ",")
    with pa.output_stream(path) as stream:
        csv.write_csv(as_table(x, y), stream, options)


def save_parquet(path, x, y):
    from pyarrow import parquet

    parquet.write_table(as_table(x, y), path)


def save_libsvm(path, x, y):
    from scipy import sparse
    from sklearn.datasets import dump_svmlight_file

    dump_svmlight_file(sparse.csr_matrix(x, dtype=int), y, str(path), zero_based=False)


def save_images(path, x, y):
    from PIL import Image

    for number, (pixels, label) in enumerate(zip(x, y, strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.reshape(28, 28)).save(path / str(label) / f"{number}.png")


SAVERS = {
    "idx": save_idx,
    "mnist.csv": save_text,
    "mnist.tsv.gz": save_text,
    "mnist.parquet": save_parquet,
    "mnist.npz": lambda path, x, y: np.savez(path, X=x.reshape(-1, 28, 28), y=y),
    "mnist.libsvm": save_libsvm,
    "images": save_images,
}


def labelled_rows(data):
    pairs = zip([*data.x_train, *data.x_test], [*data.y_train, *data.y_test], strict=True)
    return sorted((hash(row.tobytes()), int(label)) for row, label in pairs)


def check_formats(folder, rows):
    x, y = mnist_rows(rows)
    expected = sorted(
        (hash((row / np.float32(255)).tobytes()), int(label))
        for row, label in zip(x, y, strict=True)
    )
    passed = True
    for name, save in SAVERS.items():
        save(folder / name, x, y)
        start = time.perf_counter()
        data = load(folder / name, image_shape="28x28" if "libsvm" in name else None)
        seconds = time.perf_counter() - start
        same = labelled_rows(data) == expected and data.image_shape == (28, 28, 1)
        print(f"{name:14} {seconds:6.2f} s  {'same rows and labels' if same else 'DIFFERENT'}")
        passed &= same
    return passed


def save_pixels(path, rows):
    """MNIST, or for more rows than it has, every tenth pixel of its rows over again."""
    x, y = mnist_rows(rows)
    copies = -(-rows // len(y))
    save_text(path, np.tile(x[:, ::copies], (copies, 1)), np.tile(y, copies))


def save_measurements(path, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 20)).round(4)).add_prefix("x")
    table.assign(label=rng.integers(0, 3, rows)).to_csv(path, index=False)


def save_mixed(path, rows):
    """Seven columns of numbers, seven of categories and one of dates, some with gaps."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(rows)})
    for at, levels in enumerate((2, 3, 5, 7, 9, 16, 40)):
        words = pd.Series(rng.choice([f"{at} level {n}" for n in range(levels)], rows))
        numbers = pd.Series(rng.lognormal(at, 1, rows).round(at % 3))
        gaps = rng.random(rows) < (0.05 if at % 3 == 0 else 0)
        table[f"category{at}"], table[f"number{at}"] = words.mask(gaps), numbers.mask(gaps)
    table["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, rows)
    table.assign(label=rng.choice(["stay", "leave"], rows)).to_csv(path, index=False)


def as_array(frame):
    """The least that a model needs. Nothing is checked, split, imputed or scaled."""
    if "day" in frame:
        frame["day"] = pd.to_datetime(frame["day"]).astype(np.int64)
        frame = pd.get_dummies(frame)
    return frame.to_numpy(np.float32)


TABLES = {"pixels": save_pixels, "measurements": save_measurements, "mixed": save_mixed}
READERS = {
    "gpubench": load,
    "arrow": lambda path: as_array(csv.read_csv(path).to_pandas()),
    "pandas": lambda path: as_array(pd.read_csv(path)),
}


def measure(reader, path, warm_up):
    """Seconds and added peak memory of one read, in a process that has done nothing else."""
    READERS[reader](warm_up)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    READERS[reader](path)
    seconds = time.perf_counter() - start
    done.set()
    return seconds, max(sizes) - sizes[0]


def in_new_process(function, arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def check_csv(folder):
    passed = True
    print("table | rows | " + " | ".join(READERS))
    for name, save in TABLES.items():
        save(folder / "small.csv", 1000)
        for rows in (60_000, 600_000):
            save(folder / "table.csv", rows)
            paths = folder / "table.csv", folder / "small.csv"
            rounds = [[in_new_process(measure, (r, *paths)) for r in READERS] for _ in range(3)]
            costs = np.median(rounds, axis=0)
            cells = (f"{seconds:.3f} s, {size / 1e6:,.0f} MB" for seconds, size in costs)
            print(f"{name} | {rows:,} | {' | '.join(cells)}", flush=True)
            passed &= costs[0, 0] <= 1.5 * costs[1:, 0].min()
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["formats", "csv"])
    parser.add_argument("--rows", type=int, default=60_000)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if options.check == "csv":
            sys.exit(not check_csv(Path(scratch)))
        sys.exit(not check_formats(Path(scratch), options.rows))
