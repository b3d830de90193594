"""Times an epoch of the paper's model in `rgr` and in dense PyTorch, in one run.

    python benches/peers/dense_gnn.py TRAINING_GRAPH [--rgr target/release/rgr] [--device cuda]

The PyTorch side is Equation 5 as it is written: every node has a feature vector over all
predicates, and each layer multiplies all of them by five masked square matrices. Both sides hold
out 10% of the facts as positives, sample six negatives for each, and validate every tenth epoch.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

TYPE = "rdf:type"
LAYER_COUNT = 2
VALIDATION_INTERVAL = 10
Triple = tuple[str, str, str]


@dataclass
class Batch:
    """An inference graph with labelled entries of its feature matrix."""

    features: Tensor
    edges: list[Tensor]
    nodes: Tensor
    predicates: Tensor
    labels: Tensor


def get_node(fact: Triple) -> tuple[str, ...]:
    return (fact[0],) if fact[1] == TYPE else (fact[0], fact[2])


def get_predicate(fact: Triple) -> tuple[bool, str]:
    return (True, fact[2]) if fact[1] == TYPE else (False, fact[1])


def make_batch(
    inputs: list[Triple], positives: list[Triple], columns: dict[tuple[bool, str], int]
) -> Batch:
    entities = sorted({entity for fact in inputs + positives for entity in get_node(fact)})
    names = {kind: [name for is_type, name in columns if is_type == kind] for kind in (False, True)}

    def corrupt_predicate(subject: str, relation: str, target: str) -> Triple:
        if relation == TYPE:
            return (subject, TYPE, random.choice(names[True]))
        return (subject, random.choice(names[False]), target)

    negatives = [corrupt_predicate(*fact) for fact in positives * 3]
    negatives += [
        corrupt_predicate(random.choice(entities), fact[1], random.choice(entities))
        for fact in positives * 3
    ]
    rows: dict[tuple[str, ...], int] = {(entity,): row for row, entity in enumerate(entities)}
    for node in map(get_node, inputs + positives + negatives):
        rows.setdefault(node, len(rows))
        rows.setdefault(node[::-1], len(rows))

    # A pair node without an input fact receives messages and sends none.
    linked = {
        pair for node in map(get_node, inputs) for pair in (node, node[::-1]) if len(pair) == 2
    }
    pairs = [node for node in rows if len(node) == 2]
    links = [
        [(rows[pair], rows[pair[position],]) for pair in pairs]
        + [(rows[pair[position],], rows[pair]) for pair in linked]
        for position in (0, 1)
    ]
    links.append([(rows[pair], rows[pair[::-1]]) for pair in pairs])
    links.append([(rows[a,], rows[b,]) for a, b in linked])
    shape = (len(rows), len(rows))
    edges = [
        torch.sparse_coo_tensor(
            torch.tensor(link).T, torch.ones(len(link)), shape, check_invariants=True
        ).coalesce()
        for link in links
    ]

    features = torch.zeros(len(rows), len(columns))
    input_rows = [rows[get_node(fact)] for fact in inputs]
    features[input_rows, [columns[get_predicate(fact)] for fact in inputs]] = 1
    return Batch(
        features,
        edges,
        torch.tensor([rows[get_node(fact)] for fact in positives + negatives]),
        torch.tensor([columns[get_predicate(fact)] for fact in positives + negatives]),
        torch.tensor([1.0] * len(positives) + [0.0] * len(negatives)),
    )


def compute_loss(
    batch: Batch, weights: Tensor, biases: Tensor, masks: Tensor, training: bool
) -> Tensor:
    state = batch.features
    for layer in range(LAYER_COUNT):
        self_weight, *edge_weights = weights[layer] * masks
        total = state @ (self_weight + torch.eye(len(self_weight))) + biases[layer]
        for edges, matrix in zip(batch.edges, edge_weights, strict=True):
            total = total + torch.sparse.mm(edges, state @ matrix)
        has_dropout = training and layer + 1 < LAYER_COUNT
        state = torch.nn.functional.dropout(total.clamp(0, 1), 0.5, has_dropout)
    scores = state[batch.nodes, batch.predicates]
    return torch.nn.functional.binary_cross_entropy(scores, batch.labels, 1 + 9 * batch.labels)


def get_time() -> float:
    """Synchronises the GPU, if one is in use, and returns the time in seconds."""
    if torch.get_default_device().type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def time_pytorch(graph: Path, epochs: int) -> dict[str, float]:
    rows = (line.split("\t") for line in graph.read_text(encoding="utf-8").splitlines())
    facts = sorted({(subject, relation, target) for subject, relation, target in rows})
    random.shuffle(facts)
    predicates = sorted(set(map(get_predicate, facts)))
    columns = {predicate: column for column, predicate in enumerate(predicates)}
    holdout_count = len(facts) // 10
    training = make_batch(facts[holdout_count:], facts[:holdout_count], columns)
    validation = make_batch(facts[holdout_count // 2 :], facts[: holdout_count // 2], columns)

    is_type = torch.tensor([kind for kind, _ in columns])
    is_same_kind = is_type[:, None] == is_type[None, :]
    off_diagonal = ~torch.eye(len(columns), dtype=torch.bool)
    kind_masks = [~is_same_kind, ~is_same_kind, is_same_kind & ~is_type, is_same_kind & is_type]
    masks = torch.stack([is_same_kind & off_diagonal, *kind_masks]).float()
    weights = (torch.randn(LAYER_COUNT, *masks.shape) * 0.01).clamp(min=0).requires_grad_()
    biases = torch.zeros(LAYER_COUNT, len(columns), requires_grad=True)
    optimiser = torch.optim.Adam([weights, biases], lr=0.005, weight_decay=5e-8)

    step_times, validation_times = [], []
    for _ in range(epochs + 1):
        start = get_time()
        optimiser.zero_grad()
        torch.autograd.backward(compute_loss(training, weights, biases, masks, training=True))
        optimiser.step()
        with torch.no_grad():
            weights.clamp_(0, 1)
            biases.clamp_(0, 1)
            step_end = get_time()
            compute_loss(validation, weights, biases, masks, training=False)
        step_times.append(step_end - start)
        validation_times.append(get_time() - step_end)
    # The first epoch is a warm-up for the allocator.
    step_time, validation_time = (
        statistics.median(step_times[1:]),
        statistics.median(validation_times[1:]),
    )
    return {
        "nodes": len(training.features),
        "epoch_seconds": step_time + validation_time / VALIDATION_INTERVAL,
        "epoch_with_validation_seconds": step_time + validation_time,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def time_rgr(binary: Path, graph: Path, threads: int, device: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        command = [str(binary), "train", str(graph), "--preset", "paper", "--device", device]
        command += ["--json", "--threads", str(threads), "-o", str(Path(directory, "model.rgr"))]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {
        "epoch_seconds": report["epoch_seconds"] / report["epochs"],
        "preparation_seconds": report["seconds"] - report["epoch_seconds"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--rgr", type=Path, default=Path("target/release/rgr"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=3, help="timed PyTorch epochs")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    random.seed(0)
    torch.set_num_threads(args.threads)
    torch.set_default_device(args.device)
    rgr_times = time_rgr(args.rgr, args.graph, args.threads, args.device)
    pytorch_times = time_pytorch(args.graph, args.epochs)
    ratio = pytorch_times["epoch_seconds"] / rgr_times["epoch_seconds"]
    print(json.dumps({"rgr": rgr_times, "pytorch": pytorch_times, "ratio": ratio}, indent=2))


if __name__ == "__main__":
    main()
