"""Find the dynamics of a real robot arm. Names load on first use, so importing armid starts no simulator."""

import logging
from typing import TYPE_CHECKING

from armid import lazy

if TYPE_CHECKING:
    from armid.description.loading import load_robot
    from armid.drivers.choice import simulate
    from armid.errors import ArmidError
    from armid.estimation.identification import identify
    from armid.estimation.learning import learn_residual
    from armid.estimation.tool_change import calibrate_gains, identify_payload
    from armid.estimation.validation import validate
    from armid.excitation.design import design_excitation, load_trajectory
    from armid.export.models import write_model
    from armid.export.ranges import randomisation_ranges
    from armid.fit import Fit
    from armid.payload import Payload
    from armid.priors import Priors, make_priors
    from armid.readers.reading import read_recording
    from armid.readers.sensors import read_wrenches
    from armid.recording import Recording
    from armid.report.writing import write_report
    from armid.residual import Residual
    from armid.robot import Robot
    from armid.rollout.model import newton_model
    from armid.rollout.refinement import refine
    from armid.rollout.user_model import apply_priors
    from armid.trajectory import Trajectory

__all__ = [
    "ArmidError",
    "Fit",
    "Payload",
    "Priors",
    "Recording",
    "Residual",
    "Robot",
    "Trajectory",
    "apply_priors",
    "calibrate_gains",
    "design_excitation",
    "identify",
    "identify_payload",
    "learn_residual",
    "load_robot",
    "load_trajectory",
    "make_priors",
    "newton_model",
    "randomisation_ranges",
    "read_recording",
    "read_wrenches",
    "refine",
    "simulate",
    "validate",
    "write_model",
    "write_report",
]
_HOMES = {
    "description.loading": ("load_robot",),
    "drivers.choice": ("simulate",),
    "errors": ("ArmidError",),
    "estimation.identification": ("identify",),
    "estimation.learning": ("learn_residual",),
    "estimation.tool_change": ("calibrate_gains", "identify_payload"),
    "estimation.validation": ("validate",),
    "excitation.design": ("design_excitation", "load_trajectory"),
    "export.models": ("write_model",),
    "export.ranges": ("randomisation_ranges",),
    "fit": ("Fit",),
    "payload": ("Payload",),
    "priors": ("Priors", "make_priors"),
    "readers.reading": ("read_recording",),
    "readers.sensors": ("read_wrenches",),
    "recording": ("Recording",),
    "report.writing": ("write_report",),
    "residual": ("Residual",),
    "robot": ("Robot",),
    "rollout.model": ("newton_model",),
    "rollout.refinement": ("refine",),
    "rollout.user_model": ("apply_priors",),
    "trajectory": ("Trajectory",),
}
if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy.importer(__name__, _HOMES), lambda: list(__all__)
logging.getLogger(__name__).addHandler(logging.NullHandler())
