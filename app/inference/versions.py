"""The feature versions that this release computes. Users' bundles name theirs, so a released one is never removed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.arrays import Array
from app.inverter import features as inverter_features
from app.inverter import trend_features
from app.schemas.models import ModelKind
from app.varistor import field_features, field_features_v1, life, life_features, life_features_v1
from app.varistor.curves import INTERVALS


@dataclass(frozen=True)
class FeatureSet:
    """One version of a model's features: the widths of its input and output, and how the input is computed."""

    inputs: int
    outputs: int | None  # None for a classifier, which has one for each class of its topology
    compute: Callable[..., Any]  # as `LifeModel.features`, `FieldModel.features` or `Classifier.windows`
    upgrade: Callable[[Array], Array] | None = None  # from its output to that of the newest version
    oldest_years: int = 0  # that a field model tells apart


FEATURE_SETS: dict[ModelKind, dict[int, FeatureSet]] = {
    "life": {
        1: FeatureSet(life_features_v1.FEATURE_COUNT, life.OUTPUT_COUNT, life_features_v1.features_of),
        2: FeatureSet(life_features.FEATURE_COUNT, life.OUTPUT_COUNT, life_features.features_of),
    },
    "field": {
        1: FeatureSet(
            field_features_v1.FEATURE_COUNT,
            INTERVALS,
            field_features_v1.compute_features,
            field_features_v1.with_unseen,
            field_features_v1.OLDEST_YEARS,
        ),
        2: FeatureSet(
            field_features.FEATURE_COUNT,
            1 + INTERVALS,
            field_features.compute_features,
            oldest_years=field_features.OLDEST_YEARS,
        ),
    },
    "faults": {
        1: FeatureSet(inverter_features.FEATURE_COUNT, None, inverter_features.windows),
        2: FeatureSet(trend_features.FEATURE_COUNT, None, trend_features.windows),
    },
}


def newest_version(kind: ModelKind) -> int:
    """Return the feature version that training uses for this kind of model."""
    return max(FEATURE_SETS[kind])
