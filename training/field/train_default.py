"""The default model of life in days, from a simulated fleet."""

from pathlib import Path

import numpy as np
import torch

from app.inference.bundle import SHIPPED, Bundle
from training.export import make_bundle, torch_to_onnx
from training.field.network import FieldNetwork, fit, hazards_of
from training.field.samples import join, simulated_samples
from training.field.scores import curve_scores
from training.parallel import in_parallel
from training.repeatable import seed_torch

MODULES, STEPS = 60_000, 24_000
WEIGHTS_FILE = "weights.npz"  # beside the shipped bundle, for training on a fleet's own history to start from
_MODULES_PER_JOB = 2000


def train_default(modules: int, steps: int, seed: int) -> tuple[Bundle, FieldNetwork]:
    """Train on this many simulated modules, and score on fresh ones. Return the bundle and its network."""
    jobs = max(1, modules // _MODULES_PER_JOB)
    samples = join(
        in_parallel(simulated_samples, [(modules // jobs, [seed, 0, job]) for job in range(jobs)], "Simulating")
    )
    seed_torch(seed)
    network = FieldNetwork()
    network.set_input_range(samples.inputs)
    fit(network, samples, steps, 1e-2, seed, show_progress=True)
    fresh = simulated_samples(min(modules, 4000), [seed, 1])
    fresh = fresh[fresh.weight == 1]
    bundle = make_bundle(
        "field",
        torch_to_onnx(network, samples.inputs),
        seed=seed,
        trained_on="simulated",
        description=f"BiLSTM trained on {modules // jobs * jobs} simulated modules in the field",
        scores={"simulated": curve_scores(hazards_of(network, fresh.inputs), fresh)},
    )
    return bundle, network


def save_weights(network: FieldNetwork, folder: Path) -> None:
    """Write the network's weights into the folder, so that training on a fleet can start from them."""
    np.savez_compressed(
        folder / WEIGHTS_FILE, allow_pickle=False, **{name: each.numpy() for name, each in network.state_dict().items()}
    )


def shipped_network() -> FieldNetwork:
    """Load the shipped field model as a network that can be trained further."""
    network = FieldNetwork()
    with np.load(SHIPPED / "field" / WEIGHTS_FILE) as weights:
        network.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
    return network.eval()
