"""A real broker and a real gateway process on loopback, for the benchmarks and the tests."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import orjson
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.rig import SURGEWATCH, free_port

MOSQUITTO = shutil.which("mosquitto", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")
_SHIPPED = Path(__file__).parents[1] / "deploy/mosquitto.conf"


class _Process:
    def __init__(self, log: Path, command: Sequence[str], environment: dict[str, str]) -> None:
        self.log, self._command, self._environment = log, command, environment

    def start(self) -> None:
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command, env=os.environ | self._environment, stdout=output, stderr=output
            )

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Broker(_Process):
    """Mosquitto with the shipped settings, but on a free port, and open to all unless `more` says otherwise."""

    def __init__(self, folder: Path, more: str = "allow_anonymous true") -> None:
        self.port, file = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        shipped = re.sub(r"(?m)^(listener|allow_anonymous|password_file|acl_file) .*", "", _SHIPPED.read_text())
        own = f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{more}\n"
        file.write_text(shipped.replace("/mosquitto/data", str(folder)) + own)
        super().__init__(folder / "mosquitto.log", [str(MOSQUITTO), "-c", str(file)], {})

    def start(self) -> None:
        super().start()
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
                return
            time.sleep(0.02)
        raise RuntimeError(f"the broker did not start:\n{self.log.read_text()}")

    def publish(
        self, messages: Iterable[tuple[str, object]], retain: bool = False, qos: int = 1, client: Client | None = None
    ) -> None:
        """Returns once the broker has them all."""
        client = client or Client(CallbackAPIVersion.VERSION2)
        client.max_inflight_messages_set(200)
        client.connect("127.0.0.1", self.port)
        last = None
        for topic, payload in messages:
            last = client.publish(topic, payload if isinstance(payload, bytes) else orjson.dumps(payload), qos, retain)
            client.loop(0)
        while last and not last.is_published():
            if client.loop(1):
                raise RuntimeError("the broker hung up")
        client.disconnect()


class Gateway(_Process):
    def __init__(self, folder: Path, service_url: str, token: str, links: str, **own: object) -> None:
        self.file, self._address = folder / "gateway.toml", f"127.0.0.1:{free_port()}"
        own = {"name": "north", "listen": self._address} | own
        settings = "\n".join(f"{name} = {value!r}" for name, value in own.items())
        self.file.write_text(f'[service]\nurl = "{service_url}"\n\n[gateway]\n{settings}\n\n{links}')
        command = [SURGEWATCH, "gateway", "run", str(self.file)]
        super().__init__(folder / "gateway.log", command, {"SURGEWATCH_TOKEN": token})

    def get(self, path: str) -> httpx.Response:
        """Waits for the process to come up."""
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", int(self._address.split(":")[1]))):
                return httpx.get(f"http://{self._address}{path}", verify=False)
            time.sleep(0.02)
        raise RuntimeError(f"the gateway has ended:\n{self.log.read_text()}")

    def health(self) -> Any:
        return self.get("/healthz").json()

    def wait_until_connected(self, url: str) -> None:
        deadline = time.monotonic() + 60
        while not any(name.startswith(url) and state == "ok" for name, state in self.health()["parts"].items()):
            if time.monotonic() > deadline:
                raise RuntimeError(f"the gateway did not connect:\n{self.log.read_text()}")
            time.sleep(0.02)

    def peak_mb(self) -> float:
        """On Linux."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
