"""The estimators. All solve the problem that `Tuning` set up, and differ in weights, prior and regressor."""

from dataclasses import replace

import numpy as np

from armid import joint_terms
from armid.arrays import Array
from armid.estimation.closed_loop import simulate_tracking
from armid.estimation.least_squares import Information, compress, instrumented, solve_gaussian, whitened
from armid.estimation.lmi import solve_lmi
from armid.estimation.prior import Prior
from armid.estimation.tuning import Tuning
from armid.fit import Method
from armid.gaussian import Posterior
from armid.joint_terms import Transition
from armid.signals import Stretch


def _regressor(tuning: Tuning, motion: Stretch | None, transition: Transition, scale: float) -> Array:
    """The regressor of a simulated motion, or of the measured one."""
    equations = tuning.equations
    reusable = motion is None and scale == tuning.inertial_scale
    motion = equations.samples if motion is None else motion
    rigid = tuning.rigid if reusable else equations.rigid(motion, scale)
    return equations.regressor(rigid, equations.joint_columns(motion, tuning.load, transition, tuning.columns))


def _information(tuning: Tuning, method: Method, simulated: Stretch | None, transition: Transition) -> Information:
    weights = replace(tuning.noise, robust=np.ones_like(tuning.torque)).weights if method == "wls" else None
    weights = tuning.noise.weights if weights is None else weights
    regressor = _regressor(tuning, simulated if method == "didim" else None, transition, tuning.inertial_scale)
    if method == "iv":
        instruments = _regressor(tuning, simulated, transition, tuning.inertial_scale)
        return instrumented(regressor, instruments, tuning.torque, weights)
    return compress(regressor, tuning.torque, weights)


def _ordinary(tuning: Tuning, prior: Prior) -> tuple[Array, Array]:
    """Equal weights are not the noise's, so the covariance is the sandwich of both."""
    noise, (mean, root) = tuning.noise, prior.gaussian()
    variance = noise.sigma**2 * noise.redundancy
    weights = np.full_like(tuning.torque, 1 / np.sqrt(variance.max()))
    data = compress(tuning.regressor, tuning.torque, weights)
    estimate, inverse = solve_gaussian(data, mean, root, prior.nonnegative, prior_weight=0)
    filling = compress(tuning.regressor, tuning.torque, weights**2 * np.sqrt(variance)).matrix
    directions, information, _ = whitened(data, mean, root)
    unseen = directions[:, information <= 1e-6]
    return estimate, inverse @ filling @ inverse + unseen @ unseen.T


def _belief(prior: Prior, estimate: Array, covariance: Array, physical: bool) -> Posterior:
    mean, root = prior.gaussian(at=estimate if physical else None)
    return Posterior(estimate, covariance, prior.gaussian()[0] if physical else mean, root @ root.T)


def estimate(tuning: Tuning, method: Method, ellipsoids: Array) -> tuple[Posterior, Posterior, Array]:
    """The fit by a method, the best physical fit of the simulator's model, and the rows that the latter leaves."""
    n, prior, simulated = tuning.equations.robot.n, tuning.prior, None
    if method == "lmi":
        tuning.update_noise(*solve_lmi(_information(tuning, method, None, tuning.transition), prior, ellipsoids))
    if method in ("iv", "didim"):
        for _ in range(2):
            x = solve_lmi(_information(tuning, method, simulated, tuning.transition), prior, ellipsoids)[0]
            simulated = simulate_tracking(tuning.equations, x[: 10 * n].reshape(n, 10), x[10 * n : 11 * n])
    data = _information(tuning, method, simulated, tuning.transition)
    if method == "lmi":
        solution = solve_lmi(data, prior, ellipsoids)
    elif method == "ols":
        solution = _ordinary(tuning, prior)
    else:
        solution = solve_gaussian(data, *prior.gaussian(), prior.nonnegative, prior_weight=0)
    best = _belief(prior, *solution, physical=method == "lmi")

    # Newton's model is poorer, so its residuals are larger and more correlated: they get their own weights.
    own = tuning.regressor, tuning.noise
    plain, sharp = prior.restricted(set(tuning.terms) & set(joint_terms.TEXTBOOK)), joint_terms.sharp(n)
    tuning.regressor = _regressor(tuning, None, sharp, tuning.inertial_scale)
    for _ in range(3):
        data = compress(tuning.regressor, tuning.torque, tuning.noise.weights)
        tuning.update_noise(*solve_gaussian(data, *plain.gaussian(), plain.nonnegative))
    solution = solve_lmi(_information(tuning, method, simulated, sharp), plain, ellipsoids)
    left = tuning.torque - tuning.regressor @ solution[0]
    tuning.regressor, tuning.noise = own
    return best, _belief(plain, *solution, physical=True), left
