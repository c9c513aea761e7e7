"""Install a wheel, the git URL and the Dockerfile's steps into clean environments, and use each from another folder."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.rig import Server  # noqa: E402


def run(*command: object, **options) -> str:
    return subprocess.run(
        [str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def pip_install(environment: Path, requirement: str) -> None:
    run(sys.executable, "-m", "venv", environment)
    run(
        environment / "bin/pip",
        "install",
        "--quiet",
        "--no-compile",
        "--constraint",
        ROOT / "requirements-dev.lock",
        requirement,
    )


def dockerfile_steps(name: str) -> list[str]:
    return re.findall(rf"^{name} (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", " "), re.MULTILINE)


def replay_image(environment: Path) -> None:
    """The build stage's COPY and RUN lines, with its folders moved. The base image and the user are not tried."""
    source = environment.with_name("source")
    source.mkdir()
    for step in dockerfile_steps("COPY"):
        *names, target = shlex.split(step)
        for name in names if not step.startswith("--from") else ():
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, source / target)
    build = dockerfile_steps("RUN")[0].replace("/opt/surgewatch", str(environment))
    run("sh", "-c", build.replace("python -m venv", f"{sys.executable} -m venv"), cwd=source)
    shutil.rmtree(source)


def use(environment: Path) -> None:
    installed = {package["name"] for package in json.loads(run(environment / "bin/pip", "list", "--format=json"))}
    assert not installed & {"torch", "scikit-learn"}, installed
    folder, program = environment / "elsewhere", str(environment / "bin/surgewatch")
    folder.mkdir()
    with chdir(folder), Server("sqlite:///surgewatch.db", folder / "log", (program, "serve")) as server:
        client = server.client(run(program, "token", "create", "--role", "admin").strip())
        assert client.post("/v1/imports", files={"file": (ROOT / "examples/history.csv").read_bytes()}).is_success
        assert client.get("/v1/devices").json()["items"][0]["forecast"]["remaining_surges"]["p50"] > 0
        client.put("/v1/devices/inverter", json={"kind": "inverter"})
        upload = {"file": ("capture.csv", (ROOT / "examples/capture.csv").read_bytes())}
        assert client.post("/v1/devices/inverter/waveforms/file", files=upload).json()["diagnosis"]["label"] == "T1T4"
        for path in ("/readyz", "/", "/devices/inverter", "/static/vendor/uPlot.iife.min.js", "/docs"):
            assert client.get(path).status_code == 200, path
        check = json.loads(dockerfile_steps("HEALTHCHECK")[0].partition("CMD")[2])
        run(environment / "bin/python", *(part.replace("8000", str(server.port)) for part in check[1:]))
    print(f"{environment.name}: serves from another folder, without torch")


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, ROOT)
    pip_install(scratch / "wheel", str(next(scratch.glob("*.whl"))))
    pip_install(scratch / "git", f"git+{ROOT.as_uri()}")
    replay_image(scratch / "image")
    for each in ("wheel", "git", "image"):
        use(scratch / each)
