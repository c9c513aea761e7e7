"""A bundle's manifest, and how bundles are listed."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.inverter.topologies import BridgeName

ModelKind = Literal["life", "field", "faults"]
TrainedOn = Literal["simulated", "user_data", "simulated_and_user_data"]


class TrainingRange(BaseModel):
    life_surges: tuple[float, float]
    peak_current_ka: tuple[float, float] | None = None


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1] = 1
    id: str = Field(pattern=r"^(life|field|faults)-[0-9a-f]{8}$")
    kind: ModelKind
    sha256: str
    feature_version: int
    seed: int
    trained_on: TrainedOn
    description: str
    created_at: datetime
    scores: dict[str, Any]
    training_range: TrainingRange | None = None
    topology: BridgeName | None = Field(None, description="The bridge that a `faults` model knows.")
    better_than_shipped: bool | None = Field(None, description="Null where no comparison was made.")

    @model_validator(mode="before")
    @classmethod
    def _two_level_unless_stated(cls, fields: Any) -> Any:
        """Fill in the topology of the classifiers that were made before there were several."""
        if isinstance(fields, dict) and fields.get("kind") == "faults" and not fields.get("topology"):
            return fields | {"topology": "two_level"}
        return fields


class ModelView(BaseModel):
    id: str
    kind: ModelKind
    topology: BridgeName | None
    trained_on: TrainedOn
    shipped: bool
    live: bool
    live_for_fleet: bool
    live_for_part_numbers: list[str]
    manifest: Manifest
