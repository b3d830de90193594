"""Write a generated graph in OGB's raw layout, with the size of an OGB dataset.

All data is synthetic. Each node has a random class, and its features are that
class's centre plus noise. Degrees are heavy-tailed, and most edges join two
nodes of one class.
"""

import argparse
import gzip
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass
class DatasetSize:
    """The dimensions of a dataset and of its split."""

    node_count: int
    edge_count: int
    feature_count: int
    class_count: int
    train_fraction: float
    valid_fraction: float


SIZES = {
    "arxiv": DatasetSize(169_343, 1_166_243, 128, 40, 0.54, 0.18),
    "products": DatasetSize(2_449_029, 61_859_140, 100, 47, 0.08, 0.016),
}
SAME_CLASS_PROBABILITY = 0.6
CENTRE_STD_DEV = 0.15
CHUNK_SIZE = 1 << 16

Integers = NDArray[np.int64]


def format_csv(values: Integers, digits: int, decimals: int) -> bytes:
    """Format rows of `values / 10^decimals` as CSV, far faster than `savetxt`."""
    magnitude = np.abs(values).astype(np.int32)
    columns = [np.where(values < 0, np.uint8(ord("-")), np.uint8(0))]
    for exponent in reversed(range(digits)):
        digit = (magnitude // 10**exponent % 10 + ord("0")).astype(np.uint8)
        columns.append(digit * (magnitude >= 10**exponent) if exponent > decimals else digit)
        if exponent == decimals > 0:
            columns.append(np.full(values.shape, ord("."), np.uint8))
    columns.append(np.full(values.shape, ord(","), np.uint8))
    columns[-1][:, -1] = ord("\n")
    return np.stack(columns, axis=-1).tobytes().replace(b"\0", b"")


def write_csv(path: Path, chunks: Iterable[Integers], digits: int = 8, decimals: int = 0) -> None:
    """Write chunks of rows to `path` with the suffix `.csv.gz`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path.with_suffix(".csv.gz"), "wb", compresslevel=1) as file:
        for chunk in chunks:
            file.write(format_csv(chunk.reshape(len(chunk), -1), digits, decimals))


def main() -> None:
    """Generate one graph."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    size = SIZES[arguments.size]
    raw_directory, rng = arguments.output_directory / "raw", np.random.default_rng(0)
    labels = rng.integers(size.class_count, size=size.node_count)
    members, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    offsets = np.cumsum(counts) - counts

    def sample_edges(count: int) -> Integers:
        subjects = rng.integers(size.node_count, size=count)
        is_same_class = rng.random(count) < SAME_CLASS_PROBABILITY
        random_classes = rng.integers(size.class_count, size=count)
        object_classes = np.where(is_same_class, labels[subjects], random_classes)
        # Cubing skews the ranks, so the first members of each class become hubs.
        ranks = (counts[object_classes] * rng.random(count) ** 3).astype(np.int64)
        return np.stack([subjects, members[offsets[object_classes] + ranks]], axis=1)

    centres = rng.normal(scale=CENTRE_STD_DEV, size=(size.class_count, size.feature_count))

    def sample_features(node_labels: Integers) -> Integers:
        noise = rng.standard_normal((len(node_labels), size.feature_count), np.float32)
        values = centres[node_labels] + noise
        return np.asarray(100 * values, np.int64).clip(-999, 999)

    write_csv(raw_directory / "num-node-list", [np.array([size.node_count])])
    write_csv(raw_directory / "num-edge-list", [np.array([size.edge_count])])
    write_csv(raw_directory / "node-label", [labels])
    chunk_sizes = np.diff([*range(0, size.edge_count, CHUNK_SIZE), size.edge_count])
    write_csv(raw_directory / "edge", map(sample_edges, chunk_sizes))
    rows = map(sample_features, np.array_split(labels, size.node_count // 1024))
    write_csv(raw_directory / "node-feat", rows, digits=3, decimals=2)
    fractions = [size.train_fraction, size.train_fraction + size.valid_fraction]
    split_offsets = [round(fraction * size.node_count) for fraction in fractions]
    parts = np.split(rng.permutation(size.node_count), split_offsets)
    for name, part in zip(("train", "valid", "test"), parts, strict=True):
        write_csv(arguments.output_directory / "split" / "random" / name, [np.sort(part)])


if __name__ == "__main__":
    main()
