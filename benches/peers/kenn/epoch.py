"""Time a KENN epoch in PyTorch and in rgr, in one run.

Both train the same network on sparse features: an MLP under three layers of
same-class clauses. An epoch is one Adam step and one validation pass. PyTorch
uses its fastest sparse format.
"""

import argparse
import json
import statistics
import subprocess
import time
import warnings
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

LAYER_COUNT = 3
# The preactivation of an input edge, and the maximum clause weight.
MAX_PREACTIVATION = 500.0


@dataclass
class NetworkConfig:
    """The hyperparameters of the base MLP."""

    hidden_widths: list[int]
    input_dropout: float
    dropout: float


NETWORKS = {
    "default": NetworkConfig([32], input_dropout=0.5, dropout=0.3),
    "published": NetworkConfig([50, 50, 50], input_dropout=0.0, dropout=0.0),
}


@dataclass
class Graph:
    """A graph with one relation."""

    features: Tensor
    edges: Tensor
    labels: Tensor


def read_graph(directory: Path) -> Graph:
    """Read a directory of tab-separated files in which every node has a label."""

    def read_rows(name: str) -> list[list[str]]:
        return [line.split("\t") for line in (directory / name).read_text().splitlines()]

    def assign_ids(names: list[str]) -> dict[str, int]:
        return {name: index for index, name in enumerate(dict.fromkeys(names))}

    labels, features = read_rows("labels.tsv"), read_rows("features.tsv")
    nodes = assign_ids([node for node, _ in labels])
    classes = assign_ids([name for _, name in labels])
    words = assign_ids([word for _, word, _ in features])
    positions = torch.tensor([[nodes[node], words[word]] for node, word, _ in features])
    values = torch.tensor([float(value) for _, _, value in features])
    return Graph(
        torch.sparse_coo_tensor(positions.T, values).coalesce(),
        torch.tensor([[nodes[x], nodes[y]] for x, _, y in read_rows("edges.tsv")]).T,
        torch.tensor([classes[name] for _, name in labels]),
    )


class Kenn(nn.Module):
    """An MLP under clause enhancers, with all clauses in one softmax."""

    def __init__(self, graph: Graph, config: NetworkConfig, layout: str) -> None:
        super().__init__()
        hidden, self.config = config.hidden_widths, config
        class_count = int(graph.labels.max()) + 1
        self.graph, self.layout = graph, layout
        self.csr_features = graph.features.to_sparse_csr()
        input_weights = torch.empty(graph.features.shape[1], hidden[0])
        self.input_weights = nn.Parameter(nn.init.xavier_uniform_(input_weights))
        self.bias = nn.Parameter(torch.zeros(hidden[0]))
        self.layers = nn.ModuleList(
            nn.Linear(*widths) for widths in pairwise([*hidden, class_count])
        )
        self.weights = nn.Parameter(torch.full((LAYER_COUNT, class_count), 0.5))

    def project_features(self) -> Tensor:
        """Multiply the sparse features by the input layer's weights."""
        offsets, columns = self.csr_features.crow_indices(), self.csr_features.col_indices()
        values = functional.dropout(
            self.csr_features.values(), self.config.input_dropout, self.training
        )
        if self.layout == "csr":
            return (
                torch.sparse_csr_tensor(offsets, columns, values, self.csr_features.shape)
                @ self.input_weights
            )
        return functional.embedding_bag(
            columns, self.input_weights, offsets[:-1], mode="sum", per_sample_weights=values
        )

    def forward(self) -> Tensor:
        """Return the enhanced preactivations of all nodes."""
        z = self.project_features() + self.bias
        for linear in self.layers:
            z = linear(functional.dropout(z.relu(), self.config.dropout, self.training))
        x, y = self.graph.edges[0], self.graph.edges[1]
        for weights in self.weights:
            z_x, z_y = z.index_select(0, x), z.index_select(0, y)
            literals = torch.stack([-z_x, torch.full_like(z_x, -MAX_PREACTIVATION), z_y])
            deltas = weights * literals.softmax(0)
            z = z.index_add(0, x, -deltas[0]).index_add(0, y, deltas[2])
        return z


def time_torch_epoch(model: Kenn, fraction: float, epochs: int) -> float:
    """Return the median seconds of an epoch."""
    labels = model.graph.labels
    labelled = torch.randperm(len(labels))[: round(fraction * len(labels))]
    train, valid = labelled[len(labelled) // 5 :], labelled[: len(labelled) // 5]
    optimiser = torch.optim.Adam(model.parameters(), lr=0.001, fused=True)
    seconds = []
    for _ in range(epochs):
        start = time.perf_counter()
        model.train()
        optimiser.zero_grad()
        torch.autograd.backward(functional.cross_entropy(model()[train], labels[train]))
        optimiser.step()
        model.eval()
        with torch.no_grad():
            model.weights.clamp_(0, MAX_PREACTIVATION)
            functional.cross_entropy(model()[valid], labels[valid]).item()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    """Print a row for each network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rgr", default="target/release/rgr")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--train-fraction", type=float, default=0.9)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    graph, fraction = read_graph(arguments.directory), arguments.train_fraction
    print("network\tPyTorch ms\trgr ms\tratio")
    for network, config in NETWORKS.items():
        torch_seconds = min(
            time_torch_epoch(Kenn(graph, config, layout), fraction, 60) for layout in ("csr", "bag")
        )
        flags = (
            f"--json --epochs 300 --threads {arguments.threads} "
            f"--train-fraction {fraction} --hidden {','.join(map(str, config.hidden_widths))} "
            f"--dropout {config.dropout} --input-dropout {config.input_dropout}"
        )
        command = [arguments.rgr, "kenn", "train", str(arguments.directory), *flags.split()]
        rgr_seconds = json.loads(subprocess.check_output(command))["epoch_seconds"]
        ratio = torch_seconds / rgr_seconds
        print(f"{network}\t{1000 * torch_seconds:.2f}\t{1000 * rgr_seconds:.2f}\t{ratio:.1f}")


if __name__ == "__main__":
    main()
