"""The guided search's variation: gradients through the networks and the genome."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.forecast import Forecaster
from mutamorph.stages.evolve.genome import Genome, to_bytes
from mutamorph.stages.evolve.selection import Candidates

# Both as shares of `reach`.
_WIDENING_STEP = 0.15
_LONGEST_NEWTON_STEP = 0.5
_DAMPING = 0.8
_VALUES_PER_GRADIENT = 2**22

Evaluated = tuple[Candidates, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Stepper:
    genome: Genome
    steering: Ensemble
    checking: Ensemble
    mutant: Ensemble
    forecaster: Forecaster
    aim: float
    """The margin that new fault-free instances should keep, in standard deviations."""
    reach: float

    def evaluate(
        self, genes: np.ndarray, origin: np.ndarray, rows: np.ndarray, labels: Tensor
    ) -> Evaluated:
        """What the genes draw, whether every steering guide gets it right, and the next moves.

        `origin` indexes the genome's seeds, and `rows` the forecaster's.
        """
        networks = len(self.steering.models) + len(self.mutant.models)
        size = max(1, _VALUES_PER_GRADIENT // (networks * self.genome.values))
        parts = (slice(start, start + size) for start in range(0, len(genes), size))
        results = (self._evaluate(genes[p], origin[p], rows[p], labels[p]) for p in parts)
        drawn, right, moves = zip(*results, strict=True)
        return sum(drawn[1:], drawn[0]), np.concatenate(right), np.concatenate(moves)

    @torch.enable_grad()
    def _evaluate(
        self, genes: np.ndarray, origin: np.ndarray, rows: np.ndarray, labels: Tensor
    ) -> Evaluated:
        leaves = torch.from_numpy(genes).requires_grad_()
        smooth = self.genome.draw(leaves, origin)
        pixels = to_bytes(smooth)
        # The networks see the 8-bit image that is kept, and its gradient passes the rounding.
        seen = pixels / 255 + (smooth - smooth.detach())
        right, wrong = (panel.margins(seen, labels) for panel in (self.steering, self.mutant))
        checked = self.checking.margins(pixels, labels).numpy()
        forecast = self.forecaster.of_variants(rows, checked, wrong.detach().numpy())

        def gradient(margins: Tensor, unit: float) -> Tensor:
            total = margins.mean(0).sum() / unit
            return torch.autograd.grad(total, leaves, retain_graph=True)[0].nan_to_num(0, 0, 0)

        original, mutant = map(gradient, (right, wrong), self.forecaster.units)
        shortfall = torch.from_numpy(self.aim * forecast.spread - forecast.original).float()
        moves = self._moves(origin, (original + mutant) / 2, original - mutant, shortfall)
        drawn = Candidates.of(forecast, pixels.numpy(), rows)
        return drawn, (right >= 0).all(0).numpy(), moves.numpy()

    def _moves(self, origin: np.ndarray, level: Tensor, gap: Tensor, shortfall: Tensor) -> Tensor:
        """A short step that widens the gap, and a Newton step that makes up the shortfall.

        `level` is the gradient of the margin that all instances share, and `gap` that of the
        original's lead over the mutant.
        """
        widening = _WIDENING_STEP * self.reach * self.genome.direction(gap, origin)
        raising = self.reach * self.genome.direction(level, origin)
        side_effect, slope = ((level * move).flatten(1).sum(1) for move in (widening, raising))
        length = (_DAMPING * shortfall - side_effect) / slope.clamp_min(1e-6)
        length = length.clamp(-_LONGEST_NEWTON_STEP, _LONGEST_NEWTON_STEP)
        return widening + torch.einsum("i,i...->i...", length, raising)
