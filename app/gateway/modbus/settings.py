"""A [[modbus]] table of the gateway's file."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from app.gateway.addresses import Address, parse_address
from app.schemas.base import DeviceId, Strict

_PORTS = {"tcp": 502, "rtu-over-tcp": 502, "tcp-listen": 502, "rtu-over-tcp-listen": 502}
_SERIAL_PORT = re.compile(r"(?:serial://)?(/.+|COM\d+)")


class UnitSettings(Strict):
    """One module. Several may share a unit."""

    unit: int = Field(ge=0, le=255)
    device_id: DeviceId
    profile: str
    address_offset: int = 0


class ModbusSettings(Strict):
    url: str = Field(max_length=150)
    units: list[UnitSettings] = Field(min_length=1)
    every_s: float = Field(5, gt=0, le=86_400)
    timeout_s: float = Field(1, gt=0, le=60)
    heartbeat_s: float = Field(6 * 3600, gt=0, le=1e8)
    pause_s: float = Field(0, ge=0, le=10)
    most_registers: int = Field(32, ge=1, le=125)
    ignore_ids: list[Literal["transaction", "unit"]] = []
    # What a modem that dials in sends first.
    registration: str | None = Field(None, min_length=1, max_length=200, repr=False)
    registration_hex: str | None = Field(None, pattern=r"^( *[0-9A-Fa-f]{2}){1,200} *$", repr=False)
    baudrate: int = Field(9600, ge=50, le=4_000_000)
    parity: Literal["N", "E", "O"] = "N"
    stopbits: Literal[1, 2] = 1

    @field_validator("url")
    @classmethod
    def _is_a_link(cls, url: str) -> str:
        if not _SERIAL_PORT.fullmatch(url):
            parse_address(
                url,
                _PORTS,
                "tcp://host:502, rtu-over-tcp://host:4001, /dev/ttyUSB0 or COM3",
            )
        return url

    @model_validator(mode="after")
    def _units_fit(self) -> Self:
        if self.is_rtu and any(each.unit == 0 for each in self.units):
            raise ValueError("on RTU, unit 0 is the broadcast address, which never answers")
        if self.is_rtu and self.ignore_ids:
            raise ValueError("ignore_ids is for Modbus TCP: on RTU only the unit's id tells whose answer it is")
        if bool(self.registration) + bool(self.registration_hex) != self.is_dialled_in:
            raise ValueError("a url with -listen needs registration or registration_hex, and no other url takes one")
        return self

    @property
    def serial_port(self) -> str | None:
        match = _SERIAL_PORT.fullmatch(self.url)
        return match[1] if match else None

    @property
    def address(self) -> Address:
        return parse_address(self.url, _PORTS, "")

    @property
    def is_rtu(self) -> bool:
        return bool(self.serial_port) or self.address.scheme.startswith("rtu")

    @property
    def is_dialled_in(self) -> bool:
        return not self.serial_port and self.address.scheme.endswith("-listen")

    @property
    def registration_packet(self) -> bytes:
        return bytes.fromhex(self.registration_hex) if self.registration_hex else (self.registration or "").encode()

    @property
    def name(self) -> str:
        """Several modems may dial one address, and their registrations are not to be shown."""
        return f"{self.url} for {self.units[0].device_id}"[:200] if self.is_dialled_in else self.url

    @property
    def names_its_answers(self) -> bool:
        """Whether an answer says which request it is for."""
        return not self.is_rtu and "transaction" not in self.ignore_ids
