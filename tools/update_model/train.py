"""Train the update classifier's LoRA adapter and heads, and export them.

python -m tools.update_model.train --output python/pgmind/embedding/update_adapter.npz
"""

import argparse
import itertools
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import average_precision_score, precision_recall_curve

from pgmind.embedding.update_classifier import PairEncoder, UpdateClassifier
from pgmind.embedding.update_model import ADAPTER_PATH, convert_classifier, download_base_file, map_weights
from tools.update_model import dataset
from tools.update_model.network import Network

BATCH_SIZE = 24
SORT_WINDOW = 32 * BATCH_SIZE  # examples are sorted by length within this many, to reduce padding
EARLY_HEAD_WEIGHT = 0.2  # in the loss, relative to the last head
LABEL_SMOOTHING = 0.02
MAX_EXIT_LOSS = 0.005  # the share of detected held-out updates that each early exit may discard
MAX_EXIT_THRESHOLD = 0.18  # that share is only a few examples, so its quantile is noisy
MAX_EASY_ERROR = 0.25  # the distance between an easy example's probability and its label
EASY_SHARES = {True: 0.35, False: 0.08}  # the share of easy examples that mining keeps, by label


def mine_hard_examples(
    examples: list[dataset.Example], adapter_path: Path, rng: random.Random
) -> list[dataset.Example]:
    """The examples that an adapter finds hard, and a sample of the rest, so that those stay easy.

    Scoring an example with the int8 model costs a fraction of training on it.
    """
    with tempfile.TemporaryDirectory() as name:
        manifest = convert_classifier(adapter_path, Path(name)) | {"name": adapter_path.stem}
        probabilities = UpdateClassifier(Path(name), manifest).score_pairs(
            [one.to_pair() for one in examples]
        )
    return [
        example
        for example, probability in zip(examples, probabilities, strict=True)
        if abs(probability - example.is_update) > MAX_EASY_ERROR
        or rng.random() < EASY_SHARES[example.is_update]
    ]


def build_batches(
    encoder: PairEncoder, examples: list[dataset.Example], rng: random.Random
) -> list[list[Any]]:
    """Batches of (token ids, label), in training order."""
    rows = [(encoder.encode_pair(example.to_pair()), example.is_update) for example in examples]
    batches = []
    for start in range(0, len(rows), SORT_WINDOW):
        window = sorted(rows[start : start + SORT_WINDOW], key=lambda row: len(row[0]))
        batches += [window[i : i + BATCH_SIZE] for i in range(0, len(window), BATCH_SIZE)]
    return rng.sample(batches, len(batches))


def train_network(network: Network, batches: list[list[Any]], learning_rate: float) -> None:
    parameters = list(network.adapter.values())
    optimizer = torch.optim.AdamW(parameters, learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(  # linear warm-up, then linear decay
        optimizer, lambda step: min((step + 1) / (len(batches) / 15), 1 - step / len(batches))
    )
    head_weights = torch.tensor(
        [EARLY_HEAD_WEIGHT] * (len(network.stage_ends) - 1) + [1], device=network.device
    )
    for step, batch in enumerate(batches):
        inputs, labels = zip(*batch, strict=True)
        logits = network.compute_logits(inputs)
        targets = (
            torch.tensor(labels, device=network.device)
            .float()
            .clamp(LABEL_SMOOTHING / 2, 1 - LABEL_SMOOTHING / 2)
        )
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, targets[:, None].expand_as(logits), reduction="none"
        )
        loss = losses.mean(0) @ head_weights
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step} of {len(batches)}: loss {loss.item():.3f}", flush=True)


def predict_probabilities(network: Network, inputs: Sequence[list[int]]) -> Any:
    """Probabilities of the shape [input, stage]."""
    with torch.no_grad():
        logits = [
            network.compute_logits(inputs[i : i + BATCH_SIZE]) for i in range(0, len(inputs), BATCH_SIZE)
        ]
    return torch.cat(logits).sigmoid().cpu().numpy()


def choose_thresholds(network: Network, encoder: PairEncoder) -> dict[str, Any]:
    """The decision threshold with the best F1 on the held-out groups, and each stage's exit threshold."""
    rng = random.Random(0)
    groups = itertools.chain(*dataset.read_groups(held_out=True).values())
    examples = [example for group in groups for example in dataset.generate_examples(group, rng)]
    examples.sort(key=lambda example: len(encoder.encode_pair(example.to_pair())))  # reduces padding
    labels = np.array([example.is_update for example in examples])
    probabilities = predict_probabilities(network, [encoder.encode_pair(one.to_pair()) for one in examples])
    precisions, recalls, thresholds = precision_recall_curve(labels, probabilities[:, -1])
    f1_scores = (2 * precisions * recalls / (precisions + recalls + 1e-9))[:-1]
    # F1 is flat near its maximum, so the middle of that range is more stable than the maximum itself.
    threshold = np.median(thresholds[f1_scores > f1_scores.max() - 0.005])
    detected = probabilities[labels & (probabilities[:, -1] >= threshold), :-1]
    exit_below = np.minimum(np.quantile(detected, MAX_EXIT_LOSS, axis=0), MAX_EXIT_THRESHOLD)
    average_precision = average_precision_score(labels, probabilities[:, -1])
    print(f"held out: AP {average_precision:.3f}, F1 {f1_scores.max():.3f}, threshold {threshold:.3f}")
    return {"threshold": threshold, "exit_below": [*exit_below, 0]}


def export_adapter(network: Network, thresholds: dict[str, Any], output_path: Path) -> None:
    """Write the trained parameters, under the names that `update_model.convert_classifier` reads."""
    arrays = {name: tensor.detach().half().cpu().numpy() for name, tensor in network.adapter.items()}
    np.savez_compressed(output_path, stage_ends=network.stage_ends, **thresholds, **arrays)


def load_average_adapter(network: Network, paths: Sequence[Path]) -> None:
    """Averaging the adapters of consecutive runs reduces the noise that the last batches of each leave."""
    archives = [np.load(path) for path in paths]
    with torch.no_grad():
        for name, tensor in network.adapter.items():
            tensor.copy_(torch.from_numpy(np.mean([archive[name] for archive in archives], 0, np.float32)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ADAPTER_PATH)
    parser.add_argument("--base", type=Path, help="the base model's directory (default: download it)")
    parser.add_argument("--resume", type=Path, nargs="+", help="start from the average of these adapters")
    parser.add_argument("--mine", type=Path, help="train mostly on the examples that this adapter finds hard")
    parser.add_argument("--exclude", nargs="+", default=[], help="stems of the data files not to train on")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--max-examples", type=int, help="use only this many examples, counted before mining")
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--stage-ends", type=int, nargs="+", default=[3, 6, 9, 12])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    filenames = ("tokenizer.json", "model.safetensors")
    base_directory = arguments.base or [download_base_file(name) for name in filenames][-1].parent
    torch.manual_seed(arguments.seed)
    encoder = PairEncoder(base_directory / "tokenizer.json")
    network = Network(map_weights(base_directory / "model.safetensors"), arguments.rank, arguments.stage_ends)
    if arguments.resume:
        load_average_adapter(network, arguments.resume)
    rng = random.Random(arguments.seed)
    examples = [one for _ in range(arguments.epochs) for one in dataset.build_epoch(rng, arguments.exclude)]
    examples = examples[: arguments.max_examples]
    if arguments.mine:
        examples = mine_hard_examples(examples, arguments.mine, rng)
    batches = build_batches(encoder, examples, rng)
    if batches:
        train_network(network, batches, arguments.learning_rate)
    export_adapter(network, choose_thresholds(network, encoder), arguments.output)


if __name__ == "__main__":
    main()
