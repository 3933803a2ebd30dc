"""The probability that each arc is correct: the network's probability, calibrated on the dev set."""

import re

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, FloatArray
from gumun.document.sentence import EMPTY
from gumun.inference.backend import ArrayBatch
from gumun.parsers.backend import ARC_PROBABILITIES, HEAD_PROBABILITIES
from gumun.parsers.config import Calibration

CONFIDENCE_KEY_SUFFIX = b"Confidence="
_CONFIDENCE_FIELD = re.compile(r"(?:^|\|)(?:Arc|Head)Confidence=[^|]*")
_MAX_PROBABILITY = 1 - 1e-6
_NEWTON_STEPS = 25
_IDENTITY_CURVE = (1, 0)


def fit_platt_scaling(probabilities: FloatArray, is_correct: BoolArray) -> tuple[float, float]:
    """Return the slope and intercept of a logistic regression of `is_correct` on the log-odds of `probabilities`.

    A weak prior keeps the curve of a very small dev set near the identity.
    """
    inputs = np.stack([_compute_log_odds(probabilities), np.ones(len(is_correct))], 1)
    curve = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        predictions = _compute_sigmoid(inputs @ curve)
        gradient = inputs.T @ (predictions - is_correct) + curve - _IDENTITY_CURVE
        hessian = inputs.T * (predictions * (1 - predictions)) @ inputs + np.eye(2)
        curve -= np.linalg.solve(hessian, gradient)
    return round(float(curve[0]), 4), round(float(curve[1]), 4)


def format_confidence_fields(result: ArrayBatch, calibration: Calibration) -> list[str]:
    """Return the MISC fields of each word of `result`, from a backend with `ParserOptions.probabilities`."""
    head_confidences = _calibrate(result[HEAD_PROBABILITIES], calibration.head)
    arc_confidences = np.minimum(_calibrate(result[ARC_PROBABILITIES], calibration.arc), head_confidences)
    pairs = zip(arc_confidences.tolist(), head_confidences.tolist(), strict=True)
    return [f"ArcConfidence={arc:.3f}|HeadConfidence={head:.3f}" for arc, head in pairs]


def remove_confidence_fields(misc: StringArray) -> StringArray:
    """Return the MISC column without the confidence of a previous parse, which does not apply to new arcs."""
    return misc.map(lambda cell: _CONFIDENCE_FIELD.sub("", cell).removeprefix("|") or EMPTY)


def append_misc_fields(misc: StringArray, fields: list[str]) -> StringArray:
    pairs = zip(misc.tolist(), fields, strict=True)
    return StringArray.from_strings([field if cell in ("", EMPTY) else f"{cell}|{field}" for cell, field in pairs])


def _calibrate(probabilities: FloatArray, curve: tuple[float, float]) -> np.ndarray:
    slope, intercept = curve
    return _compute_sigmoid(slope * _compute_log_odds(probabilities) + intercept)


def _compute_log_odds(probabilities: FloatArray) -> np.ndarray:
    clipped = probabilities.astype(float).clip(1 - _MAX_PROBABILITY, _MAX_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def _compute_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
