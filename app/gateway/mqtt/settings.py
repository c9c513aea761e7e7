"""An [[mqtt]] table of the gateway's file."""

import os
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from paho.mqtt.client import topic_matches_sub
from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from app.errors import Invalid
from app.gateway.addresses import Address, TlsSettings, parse_address
from app.gateway.values import Conversion, ValueName
from app.schemas.base import PRINTABLE_PATTERN, DeviceId, Zone

Shape = Literal["json", "thingsboard", "telegraf", "neuron", "usr", "things-stack", "kepware", "bare"]
TimeUnit = Literal["s", "ms", "us", "ns"]
FieldName = Literal[ValueName, "device_id", "measured_at", "sweep", "impulse"]
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_DEVICE = "{device_id}"


class FieldSource(Conversion):
    path: str = Field(min_length=1)
    optional: bool = False  # so it is no trouble if it never comes


def _path_alone(given: Any) -> Any:
    return {"path": given} if isinstance(given, str) else given


class BrokerSettings(TlsSettings):
    """Tables that agree in these share one connection."""

    version: Annotated[Literal["3.1.1", "5"], BeforeValidator(lambda given: str(given).removesuffix(".0"))] = "3.1.1"
    username: str | None = None
    password: SecretStr | None = None
    password_env: str | None = None
    client_id: str | None = Field(None, min_length=1)
    keepalive_s: int = Field(30, ge=5, le=3600)

    @field_validator("url")
    @classmethod
    def _is_a_broker(cls, url: str) -> str:
        parse_address(url, _PORTS, "mqtt://host:1883 or mqtts://host:8883")
        return url

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if self.password and self.password_env:
            raise ValueError("give password or password_env, not both")
        if (self.password or self.password_env) and not self.username:
            raise ValueError("a password needs a username")
        return self

    @property
    def address(self) -> Address:
        return parse_address(self.url, _PORTS, "")

    @property
    def name(self) -> str:
        return " as ".join(filter(None, (self.url.rstrip("/"), self.client_id or self.username)))[:200]

    def secret(self) -> str | None:
        if not self.password_env:
            return self.password.get_secret_value() if self.password else None
        if not os.environ.get(self.password_env):
            raise Invalid(f"the environment variable {self.password_env} is not set", "password_env")
        return os.environ[self.password_env]


class MqttSettings(BrokerSettings):
    topic: str = Field(min_length=1, max_length=200, pattern=PRINTABLE_PATTERN)
    shape: Shape = "json"
    fields: dict[FieldName, Annotated[FieldSource, BeforeValidator(_path_alone)]] = {}
    device_id: DeviceId | None = None
    device_prefix: str = ""
    devices: dict[str, DeviceId] = {}
    time_unit: TimeUnit | None = None
    timezone: Zone | None = None
    encoding: str = "utf-8"
    optional: bool = False  # so it is no trouble if nothing ever comes on it

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str) -> str:
        try:
            b"a".decode(encoding, errors="replace")
        except (LookupError, ValueError):
            raise ValueError("must be like utf-8, gb18030 or latin-1") from None
        return encoding

    @field_validator("topic")
    @classmethod
    def _is_a_filter(cls, topic: str) -> str:
        levels = topic.split("/")
        for place, level in enumerate(levels, 1):
            is_wild = level in ("+", _DEVICE) or (level == "#" and place == len(levels))
            if re.search(r"[+#{}]", level) and not is_wild:
                raise ValueError(f"+ and {_DEVICE} must each be a whole level, and # the last one")
        if levels.count(_DEVICE) > 1 or levels[0] == "$share":
            raise ValueError(f"may hold {_DEVICE} once, and cannot be a shared subscription, which keeps no order")
        return topic

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        for name, source in self.fields.items():
            if key := source.misfit(name):
                raise ValueError(f"fields.{name} has no use for {key}")
        ways = [_DEVICE in self.topic, "device_id" in self.fields, bool(self.device_id)]
        if sum(ways) > 1:
            raise ValueError("the device comes from the topic, from fields.device_id or from device_id: give one")
        if self.shape in ("bare", "kepware") and not any(ways):
            raise ValueError(f"the shape {self.shape} names no device: give {_DEVICE} in the topic, or device_id")
        return self

    @property
    def sends_values_apart(self) -> bool:
        """Then a message with only other values, or a single bad one, is no fault of the table."""
        return self.shape in ("bare", "kepware")

    @cached_property
    def filter(self) -> str:
        return self.topic.replace(_DEVICE, "+")

    def matches(self, topic: str) -> bool:
        return topic_matches_sub(self.filter, topic)

    def device_in(self, topic: str, level: str = _DEVICE) -> str | None:
        """What the topic has in place of this level, if the table's has it exactly once."""
        levels = self.topic.split("/")
        return topic.split("/")[levels.index(level)] if levels.count(level) == 1 else None
