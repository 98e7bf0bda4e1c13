"""Train an image classifier with Ray Train, on one GPU or on many.

To make it yours, replace `make_dataset` and `make_model`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

CLASSES, SIDE = 10, 16


def make_dataset(samples: int) -> Dataset:
    """Noisy copies of ten patterns, so that nothing is downloaded. Every worker makes the same ones."""
    seeded = torch.Generator().manual_seed(0)
    patterns = torch.randn(CLASSES, 1, SIDE, SIDE, generator=seeded)
    labels = torch.randint(CLASSES, (samples,), generator=seeded)
    noise = torch.randn(samples, 1, SIDE, SIDE, generator=seeded)
    return TensorDataset(0.3 * patterns[labels] + noise, labels)


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * (SIDE // 2) ** 2, CLASSES),
    )


def train_worker(config: dict) -> None:
    """Runs once in each worker. Ray puts the model and batches on its GPU, and gives it its share of data."""
    context, device = ray.train.get_context(), ray.train.torch.get_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    print(f"worker {context.get_world_rank() + 1} of {context.get_world_size()} is on {name}")

    bare = make_model()
    model = ray.train.torch.prepare_model(bare)
    optimizer = torch.optim.AdamW(model.parameters(), lr=config["learning_rate"])
    loader = DataLoader(make_dataset(config["samples"]), batch_size=config["batch_size"], shuffle=True)
    loader = ray.train.torch.prepare_data_loader(loader)

    for epoch in range(restore(bare, optimizer) + 1, config["epochs"] + 1):
        if context.get_world_size() > 1:
            loader.sampler.set_epoch(epoch)
        metrics = {"epoch": epoch, **train_epoch(model, optimizer, loader, device)}
        first = context.get_world_rank() == 0
        if first:
            print("metrics:", json.dumps(metrics))
        state = {"epoch": epoch, "model": bare.state_dict(), "optimizer": optimizer.state_dict()}
        report(metrics, state if first and config["storage"] else None)


def train_epoch(
    model: nn.Module, optimizer: torch.optim.Optimizer, loader: DataLoader, device: torch.device
) -> dict:
    """The loss and accuracy, over the samples of all workers."""
    loss_sum, correct, seen = totals = torch.zeros(3, device=device)
    for images, labels in loader:
        logits = model(images)
        loss = nn.functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss_sum += loss.detach() * len(labels)
        correct += (logits.argmax(1) == labels).sum()
        seen += len(labels)
    torch.distributed.all_reduce(totals)
    return {"loss": (loss_sum / seen).item(), "accuracy": (correct / seen).item(), "samples": int(seen)}


def report(metrics: dict, state: dict | None) -> None:
    """Every worker must report, with a checkpoint or without."""
    if state is None:
        ray.train.report(metrics)
        return
    with tempfile.TemporaryDirectory() as folder:
        torch.save(state, Path(folder, "state.pt"))
        ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(folder))


def restore(model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Load the run's last checkpoint, if it has one. Returns how many epochs are done."""
    checkpoint = ray.train.get_checkpoint()
    if checkpoint is None:
        return 0
    with checkpoint.as_directory() as folder:
        state = torch.load(Path(folder, "state.pt"), map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    print(f"resuming after epoch {state['epoch']}")
    return state["epoch"]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=count, default=1, help="how many GPUs to train on")
    parser.add_argument("--pool", help="the pool to run on; any that fits unless given")
    parser.add_argument("--cpu", action="store_true", help="give each worker a CPU and no GPU")
    parser.add_argument("--epochs", type=count, default=5)
    parser.add_argument("--samples", type=count, default=8192)
    parser.add_argument("--batch-size", type=count, default=64, help="for each worker")
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument(
        "--storage", help="where checkpoints go: s3://bucket/path, or a folder all pods share"
    )
    parser.add_argument("--name", help="the run's folder in --storage; give it again to resume")
    arguments = parser.parse_args()
    if arguments.name and not arguments.storage:
        parser.error("--name needs --storage: without it no checkpoint is kept")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    resources = {"CPU": 1} if arguments.cpu else {"GPU": 1}
    if arguments.pool:
        resources[f"pool-{arguments.pool}"] = 1
    trainer = ray.train.torch.TorchTrainer(
        train_worker,
        train_loop_config=vars(arguments),
        scaling_config=ray.train.ScalingConfig(
            num_workers=arguments.workers, use_gpu=not arguments.cpu, resources_per_worker=resources
        ),
        run_config=ray.train.RunConfig(
            name=arguments.name,
            storage_path=arguments.storage,
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
            # With checkpoints, a spot node that is taken back costs one epoch.
            failure_config=ray.train.FailureConfig(max_failures=3 if arguments.storage else 0),
        ),
    )
    result = trainer.fit()
    if result.checkpoint:
        print("checkpoint:", result.checkpoint.path)


if __name__ == "__main__":
    main()
