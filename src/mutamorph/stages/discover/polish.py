"""Scores batches of follow-ups, and moves their offsets to where a relation holds exactly.

A batch is an array of candidates by follow-ups by elements by coefficients, the offset first.
"""

import math

import numpy as np

from mutamorph.stages.discover import algebra
from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.relation import monomials
from mutamorph.stages.discover.solver import Solver

_STEPS = 9


class Probe:
    """A few sources in one window, shared by every candidate."""

    def __init__(self, solver: Solver, window: np.ndarray, input_degree: int = 1) -> None:
        self.solver, self.window = solver, window
        program = solver.program
        points = solver.sample(window, 48 + 16 * program.outputs)
        self._inputs = algebra.products(points, monomials(program.size, input_degree))
        self._sources = program.at(points)

    def outputs(self, batch: np.ndarray) -> np.ndarray:
        """Candidates by rows by the outputs of all runs."""
        inputs = np.moveaxis(batch @ self._inputs.T, -1, 1)
        followups = self.solver.program.at(inputs)
        followups = followups.reshape(*inputs.shape[:2], math.prod(followups.shape[2:]))
        sources = np.broadcast_to(self._sources, (len(batch), *self._sources.shape))
        return np.concatenate([sources, followups], axis=-1)

    def scores(self, values: np.ndarray, degree: int) -> np.ndarray:
        runs = values.shape[-1] // self.solver.program.outputs
        basis = self.solver.basis(runs, degree)
        if len(basis) < 2 or degree > self.solver.highest_degree(runs, degree):
            return np.ones(len(values))
        return algebra.scores(values, basis)

    def polish(self, batch: np.ndarray, degree: int, stride: np.ndarray) -> np.ndarray:
        """Those candidates that reach a relation, with their offsets as exact constants.

        `stride` is the longest step for each element. Where it is 0, the offset stays.
        """
        solver = self.solver
        reals = [index for index in solver.program.reals if stride[index]]
        if not len(batch) or not reals:
            return batch[:0]
        batch, lengths = batch.copy(), solver.survey.lengths[reals]
        noise = solver.survey.noise
        done = []
        for step in range(_STEPS):
            move, error, residual = self._gauss_newton(batch, degree, reals)
            move = move.reshape(len(batch), -1, len(reals)) * lengths
            error = error.reshape(move.shape) * lengths
            batch[:, :, reals, 0] += move.clip(-stride[reals], stride[reals])
            settled = (abs(move) <= error / 10 + noise * lengths).all(axis=(1, 2))
            settled |= step == _STEPS - 1
            # Where the residual hardly depends on the offset, a minimum is only noise.
            pinned = (error <= 3e3 * residual[:, None, None] * lengths).all(axis=(1, 2))
            for index in np.flatnonzero(settled & pinned & (residual < solver.limit)):
                offsets = batch[index][:, reals, 0]
                slack = error[index] + 10 * noise * (lengths + abs(offsets))
                pairs = zip(offsets.flat, slack.flat, strict=True)
                exact = [recognise(*pair).value for pair in pairs]
                batch[index][:, reals, 0] = np.reshape(exact, offsets.shape)
                done.append(batch[index])
            batch = batch[~settled & (residual < (1 if step < 4 else 1e-2))]
            if not len(batch):
                break
        return np.array(done).reshape(-1, *batch.shape[1:])

    def _gauss_newton(
        self, batch: np.ndarray, degree: int, reals: list[int]
    ) -> tuple[np.ndarray, ...]:
        """Steps and errors, in lengths, and residuals. The output relation is projected out."""
        survey = self.solver.survey
        basis = self.solver.basis(batch.shape[1] + 1, degree)
        nudge = survey.noise**0.5
        values, nudged = self.outputs(batch), []
        for followup in range(batch.shape[1]):
            for element in reals:
                moved = batch.copy()
                moved[:, followup, element, 0] += nudge * survey.lengths[element]
                nudged.append(self.outputs(moved))
        values = np.where(np.isfinite(nudged).all(axis=0), values, np.nan)
        view = algebra.frame(values, degree, rough=True)
        matrix = view.matrix(values, basis)
        scale = algebra.norms(matrix)
        left, singular, right = np.linalg.svd(matrix / scale, full_matrices=False)
        weights = (right[:, -1:] / scale).swapaxes(1, 2)
        miss = matrix @ weights
        slopes = np.concatenate([view.matrix(item, basis) @ weights for item in nudged], axis=2)
        slopes = np.nan_to_num((slopes - miss) / nudge, posinf=0, neginf=0)
        others = left[..., :-1]
        inverse = np.linalg.pinv(slopes - others @ (others.swapaxes(1, 2) @ slopes), rcond=1e-5)
        residual = np.where(singular[:, -2] > 0, singular[:, -1], 1)
        error = 3 * residual[:, None] * np.linalg.norm(inverse, axis=2)
        return np.nan_to_num(-(inverse @ miss)[..., 0]), np.nan_to_num(error), residual
