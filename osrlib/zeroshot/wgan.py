"""f-CLSWGAN (Xian et al., CVPR 2018), the unseen expert that the boundary-gate paper uses."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from osrlib import training
from osrlib._files import PathLike
from osrlib._settings import require_numbers
from osrlib.base import pick_seed
from osrlib.zeroshot.expert import ZeroShotExpert

_PENALTY_WEIGHT = 10.0


class FeatureGAN(nn.Module):
    """A generator and a critic of features, both told the class by its attributes."""

    def __init__(self, n_features: int, n_attributes: int, hidden: int, noise_dim: int) -> None:
        super().__init__()
        self.noise_dim = noise_dim
        self.generator = nn.Sequential(
            nn.Linear(noise_dim + n_attributes, hidden),
            nn.LeakyReLU(0.2),
            nn.Linear(hidden, n_features),
        )
        self.critic = nn.Sequential(
            nn.Linear(n_features + n_attributes, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 1)
        )

    def generate(self, a: Tensor) -> Tensor:
        noise = torch.randn(len(a), self.noise_dim, device=a.device)
        return self.generator(torch.cat([noise, a], dim=1))

    def criticise(self, x: Tensor, a: Tensor) -> Tensor:
        return self.critic(torch.cat([x, a], dim=1))[:, 0]

    def gradient_penalty(self, real: Tensor, fake: Tensor, a: Tensor) -> Tensor:
        """(|∇ critic| - 1)² at random points between real and generated features."""
        between = torch.lerp(real, fake, torch.rand_like(real[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self.criticise(between, a).sum(), between, create_graph=True)
        return (slope.norm(dim=1) - 1).square().mean()


class _AdversarialStep:
    """Update the critic a few times, then the generator once."""

    def __init__(self, gan: FeatureGAN, judge: nn.Module, a: Tensor, expert: "FCLSWGAN") -> None:
        self.network: nn.Module = gan
        self.gan, self.judge, self.attributes, self.expert = gan, judge, a, expert
        parts, rate = (gan.critic, gan.generator), expert.learning_rate
        self.optimizers = [
            training.adam(p, rate, betas=(0.5, 0.999), weight_decay=0) for p in parts
        ]
        self.scaler = torch.amp.GradScaler(enabled=False)

    def __call__(self, x: Tensor, y: Tensor, progress: float) -> training.Losses:
        gan, a = self.gan, self.attributes[y]
        for_critic, for_generator = self.optimizers
        fake = gan.generate(a)
        for _ in range(self.expert.critic_steps):
            wasserstein = (gan.criticise(x, a) - gan.criticise(fake.detach(), a)).mean()
            penalty = gan.gradient_penalty(x, fake.detach(), a)
            for_critic.zero_grad()
            (_PENALTY_WEIGHT * penalty - wasserstein).backward()
            for_critic.step()
        # Generated features must fool the critic and be classified as their class.
        classification = F.cross_entropy(self.judge(fake), y)
        loss = self.expert.classification_weight * classification - gan.criticise(fake, a).mean()
        for_generator.zero_grad()
        loss.backward(inputs=list(gan.generator.parameters()))
        for_generator.step()
        return {"loss": loss, "wasserstein": wasserstein, "classification": classification}


def _fit_softmax(x: Tensor, y: Tensor, n_classes: int, seed: int) -> tuple[nn.Linear, bool]:
    with training.seeded(seed, torch.device("cpu")):
        layer = nn.Linear(x.shape[1], n_classes).to(x.device)
    epochs = max(10, 40_000 // len(x))
    schedule = training.Schedule(epochs=epochs, batch_size=128, learning_rate=0.003)
    step = training.GradientStep(
        layer, lambda x, y: {"loss": F.cross_entropy(layer(x), y)}, schedule
    )
    rows = torch.arange(len(x), device=x.device)
    _, interrupted = training.train(step, x, y, rows, schedule, seed=seed)
    return layer.requires_grad_(False), interrupted


class FCLSWGAN(ZeroShotExpert):
    """Generate features for the unseen classes, then train a softmax classifier on them.

    The generator is a conditional WGAN with a gradient penalty, plus the loss of a frozen
    classifier of the seen classes. The final classifier learns from real seen and generated
    unseen features. The default sizes suit a CPU. The networks work on the principal
    components of the features, so the generator ends without a ReLU.

    Args:
        attributes: As for `osrlib.BoundaryGate`, with rows for the unseen classes too.
        epochs: Passes over the training set.
        batch_size: Samples a step, at most.
        learning_rate: Adam's, for both networks.
        n_components: How many principal components to keep. None keeps them all.
        hidden_dim: The width of both networks.
        noise_dim: The size of the generator's noise.
        critic_steps: Critic updates for each generator update.
        classification_weight: On the classifier's loss; 0 gives a plain f-WGAN.
        samples_per_class: Features generated for each unseen class.
        device: Default: CUDA or MPS if present.
        random_state: Seeds the weights and training.
        checkpoint: A file written after each epoch. If it exists, ``fit`` resumes from it.
        verbose: Show a progress bar in a terminal or a live notebook.
    """

    def __init__(
        self,
        attributes: Any = None,
        *,
        epochs: int = 20,
        batch_size: int = 64,
        learning_rate: float = 5e-4,
        n_components: int | None = 256,
        hidden_dim: int = 256,
        noise_dim: int = 32,
        critic_steps: int = 2,
        classification_weight: float = 0.1,
        samples_per_class: int = 300,
        device: Any = None,
        random_state: int | None = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.attributes = attributes
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.n_components = n_components
        self.hidden_dim = hidden_dim
        self.noise_dim = noise_dim
        self.critic_steps = critic_steps
        self.classification_weight = classification_weight
        self.samples_per_class = samples_per_class
        self.device = device
        self.random_state = random_state
        self.checkpoint = checkpoint
        self.verbose = verbose

    def _build_network(self) -> FeatureGAN:
        return FeatureGAN(*self.network_sizes_)

    def _standardize(self, x: Tensor) -> Tensor:
        return (x - torch.as_tensor(self.center_)) @ torch.as_tensor(self.projection_)

    def _fit(self, x: Tensor, rows: np.ndarray, attributes: np.ndarray) -> None:
        require_numbers(self, "hidden_dim noise_dim critic_steps samples_per_class", whole=True)
        if self.n_components is not None:
            require_numbers(self, "n_components", whole=True)
        require_numbers(self, "classification_weight", zero_ok=True)
        schedule = training.Schedule(
            epochs=self.epochs, batch_size=self.batch_size, learning_rate=self.learning_rate
        )
        device = training.pick_device(self.device)
        seed = pick_seed(self.random_state, self.checkpoint)
        self.center_ = x.mean(0).numpy()
        variance, axes = torch.linalg.eigh(torch.atleast_2d(x.T.cov()))  # in ascending order
        kept = slice(-(self.n_components or len(axes)), None)
        self.projection_ = (axes[:, kept] / (4 * variance[kept].mean() + 1e-30).sqrt()).numpy()
        # C classes span at most C dimensions, so rotating long attribute vectors loses nothing.
        left, lengths, _ = np.linalg.svd(attributes - attributes[rows].mean(0), full_matrices=False)
        conditions = left * lengths / ((left * lengths)[rows].std() or 1.0)
        n_features = self.projection_.shape[1]
        self.network_sizes_ = (n_features, len(lengths), self.hidden_dim, self.noise_dim)
        x, y = self._standardize(x).to(device), torch.as_tensor(rows, device=device)
        a = torch.as_tensor(conditions, device=device)

        judge, early = _fit_softmax(x, y, len(a), seed)
        with training.seeded(seed, torch.device("cpu")):
            self.network_ = self._build_network().to(device)
        self.history_: training.History = {}
        if not early:
            self.history_, early = training.train(
                _AdversarialStep(self.network_, judge, a, self),
                x,
                y,
                torch.arange(len(x), device=device),
                schedule,
                seed=seed,
                checkpoint=self.checkpoint,
                verbose=self.verbose,
            )
        unseen = np.setdiff1d(np.arange(len(a)), rows).repeat(self.samples_per_class)
        invented = torch.as_tensor(unseen, device=device)
        with training.seeded(seed, device), torch.no_grad():
            x = torch.cat([x, self.network_.generate(a[invented])])
        final, late = _fit_softmax(x, torch.cat([y, invented]), len(a), seed)
        self.coef_, self.intercept_ = final.weight.cpu().numpy(), final.bias.cpu().numpy()
        self.interrupted_ = early or late

    def _scores(self, x: Tensor) -> np.ndarray:
        return self._standardize(x).numpy() @ self.coef_.T + self.intercept_
