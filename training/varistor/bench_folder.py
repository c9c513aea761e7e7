"""Write a small simulated bench folder, as in examples/bench: python -m training.varistor.bench_folder FOLDER"""

from pathlib import Path

import numpy as np
import typer

from training.varistor.impulses import Scope, simulate_impulse

LIVES = (7, 8, 8, 9, 9, 10)  # in surges; far shorter than on a real bench, to keep the files few
_AMPERES = np.array([1e-6, 1e-5, 3e-5, 1e-4, 2e-4, 5e-4, 1e-3, 3e-3, 1e-2])
_PEAK_KA = 40
_SCOPE = Scope(samples=160, before_trigger=0.15, span=5, ringing=0.03)


def write_bench_folder(folder: Path, seed: int = 1) -> None:
    """Write each specimen's V-I curve when new and after each surge, and the records of its first and last surge."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for number, life in enumerate(LIVES, start=1):
        alpha_new, u_1ma_new_v = rng.uniform(44, 52), rng.normal(620, 8)
        for surge in range(life + 1):
            wear = (surge / life) ** 1.6
            alpha, u_1ma_v = alpha_new - (alpha_new - 18) * wear, u_1ma_new_v * (1 - 0.06 * wear**2)
            name = f"B{number:02}_{surge:03}"
            _write(folder / f"{name}_VI.csv", "Current (mA),Voltage (V)", _curve(rng, alpha, u_1ma_v))
            if surge in (1, life):
                record = _record(rng, 2.6 * u_1ma_new_v * (1 + 0.04 * wear))
                _write(folder / f"{name}_scope.csv", "Time (us),Current (kA),Voltage (kV)", record)


def _curve(rng: np.random.Generator, alpha: float, u_1ma_v: float) -> list[str]:
    by_power_law = u_1ma_v * (_AMPERES / 1e-3) ** (1 / alpha)
    volts = np.minimum(by_power_law, 8e6 * alpha * _AMPERES) + rng.normal(0, 0.1, len(_AMPERES))  # leakage is ohmic
    return [f"{1e3 * i:g},{u:.1f}" for i, u in zip(_AMPERES, volts, strict=True)]


def _record(rng: np.random.Generator, residual_v: float) -> list[str]:
    shot = simulate_impulse(rng, rng.normal(_PEAK_KA, 0.4), residual_v=residual_v, scope=_SCOPE)
    samples = enumerate(zip(shot.current_a, shot.voltage_v, strict=True))
    return [f"{1e6 * k / shot.sample_rate_hz:g},{i / 1e3:.1f},{u / 1e3:.2f}" for k, (i, u) in samples]


def _write(path: Path, header: str, rows: list[str]) -> None:
    path.write_text("\n".join(["# Simulated", header, *rows, ""]), encoding="ascii")


if __name__ == "__main__":
    typer.run(write_bench_folder)
