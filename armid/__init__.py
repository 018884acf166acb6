"""Find the dynamics of a real robot arm. Names load on first use, so importing armid starts no simulator."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from armid.description.loading import load_robot
    from armid.errors import ArmidError
    from armid.estimation.identification import identify
    from armid.fit import Fit
    from armid.readers.reading import read_recording
    from armid.recording import Recording
    from armid.robot import Robot

__all__ = [
    "ArmidError",
]
_HOMES = {
    "ArmidError": "errors",
    "Fit": "fit",
    "Priors": "priors",
    "Recording": "recording",
    "Robot": "robot",
    "identify": "estimation.identification",
    "load_robot": "description.loading",
    "read_recording": "readers.reading",
    "make_priors": "priors",
    "newton_model": "rollout.model",
    "refine": "rollout.refinement",
    "design_excitation": "excitation.design",
    "identify_payload": "estimation.payload",
}
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'armid' has no attribute {name!r}")
    return getattr(importlib.import_module(f"armid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
