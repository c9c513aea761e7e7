"""The feature versions that this release computes. Users' bundles name theirs, so a released one is never removed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.inverter import features as inverter_features
from app.inverter import trend_features
from app.inverter.conditions import CLASSES
from app.schemas.models import ModelKind
from app.varistor import features as varistor_features
from app.varistor import field_features
from app.varistor.curves import INTERVALS


@dataclass(frozen=True)
class FeatureSet:
    """One version of a model's features: the widths of its input and output, and how the input is computed."""

    inputs: int
    outputs: int
    compute: Callable[..., Any]  # as `LifeModel.features`, `FieldModel.features` or `Classifier.windows`


FEATURE_SETS: dict[ModelKind, dict[int, FeatureSet]] = {
    "life": {
        1: FeatureSet(varistor_features.FEATURE_COUNT, varistor_features.OUTPUT_COUNT, varistor_features.features_of)
    },
    "field": {1: FeatureSet(field_features.FEATURE_COUNT, INTERVALS, field_features.compute_features)},
    "faults": {
        1: FeatureSet(inverter_features.FEATURE_COUNT, len(CLASSES), inverter_features.windows),
        2: FeatureSet(trend_features.FEATURE_COUNT, len(CLASSES), trend_features.windows),
    },
}


def newest_version(kind: ModelKind) -> int:
    """Return the feature version that training uses for this kind of model."""
    return max(FEATURE_SETS[kind])
