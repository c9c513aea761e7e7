"""The report beside a bundle: one HTML file, with its plots also as PNG."""

import base64
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from app.arrays import Array
from app.schemas.models import Manifest
from training.varistor.scores import ACCURATE_WITHIN, covered
from training.varistor.train_own import Validation

_FIFTHS = np.arange(10, 100, 20)


def verdict(validation: Validation) -> str:
    """Say whether the new model is better than the shipped one, with any caveats."""
    scores, wins = validation.scores(), validation.gains() > 0
    errors = {name: each["mean_absolute_error"] for name, each in scores.items()}
    evidence = (
        f"it fits {wins.sum()} of {len(wins)} runs better, unfinished ones included. On those that failed, "
        f"its mean error is {errors['this model']:g} surges against {errors['shipped default']:g}."
    )
    if validation.is_better():
        text = f"The new model is better than the shipped one: {evidence}"
    else:
        text = (
            f"The new model is NOT better than the shipped one: {evidence} `surgewatch model use` needs --force for it."
        )
    if validation.samples.censored.mean() > 0.5:
        text += " Most runs are unfinished, so errors on the failed ones favour short forecasts."
    elif simpler := [name for name in validation.baselines if errors[name] < errors["this model"]]:
        text += f" A lower mean error is reached by: {', '.join(simpler)}."
    if scores["this model"]["coverage"] < 0.85:
        text += f" Its 90 % range is shown to hold only {scores['this model']['coverage']:.0%} of true values:"
        text += " more runs to failure would help."
    return text


def write_report(folder: Path, manifest: Manifest, validation: Validation, left_out: list[str]) -> Path:
    """Write report.html and its plots into the folder, and return its path. `left_out` names unused runs."""
    figures = {
        "errors": _errors(validation),
        "intervals": _intervals(validation),
        "alpha-lambda": _accuracy(validation),
        "runs": _runs(validation),
    }
    plots = {}
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=90)
        plots[name] = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        manifest=manifest,
        validation=validation,
        scores=validation.scores(),
        verdict=verdict(validation),
        plots=plots,
        left_out=left_out,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


def _figure(height: float = 3.6) -> Figure:
    return Figure(figsize=(10, height), layout="constrained")


def _by_fifth(validation: Validation, values: Array) -> list[float]:
    """Average the values over each fifth of life, for the runs that failed."""
    samples = validation.samples
    fifth = (5 * samples.age / (samples.age + samples.remaining)).astype(int)
    parts = (values[(fifth == k) & ~samples.censored] for k in range(5))
    return [float(part.mean()) if len(part) else np.nan for part in parts]


def _medians(validation: Validation) -> dict[str, Array]:
    return {
        "this model": validation.lives[:, 1],
        "shipped default": validation.shipped_lives[:, 1],
        **validation.baselines,
    }


def _errors(validation: Validation) -> Figure:
    figure, scores = _figure(), validation.scores()
    axes = figure.subplots()
    axes.bar_label(
        axes.barh(list(scores), [each["mean_absolute_error"] for each in scores.values()], color=["C0"] + ["0.7"] * 5)
    )
    axes.invert_yaxis()
    axes.set(xlabel="mean absolute error, surges", title="Error against the baselines")
    return figure


def _intervals(validation: Validation) -> Figure:
    figure = _figure()
    coverage, width = figure.subplots(1, 2)
    for name, lives, style in (
        ("this model", validation.lives, "o-"),
        ("shipped default", validation.shipped_lives, "s--"),
    ):
        coverage.plot(_FIFTHS, _by_fifth(validation, 100.0 * covered(lives, validation.samples)), style, label=name)
        width.plot(_FIFTHS, _by_fifth(validation, lives[:, 2] - lives[:, 0]), style)
    coverage.axhline(90, color="0.5", linestyle=":")
    coverage.set(xlabel="life used, %", ylabel="%", ylim=(0, 103), title="Coverage of p05 to p95, failed runs")
    width.set(xlabel="life used, %", ylabel="surges", yscale="log", title="Width of p05 to p95")
    coverage.legend()
    return figure


def _accuracy(validation: Validation) -> Figure:
    figure, truth = _figure(), validation.samples.remaining
    axes = figure.subplots()
    for marker, (name, values) in zip("os^vDx", _medians(validation).items(), strict=True):
        axes.plot(
            _FIFTHS,
            _by_fifth(validation, 100.0 * (np.abs(values - truth) <= ACCURATE_WITHIN * truth)),
            marker=marker,
            label=name,
        )
    axes.set(
        xlabel="life used (lambda), %",
        ylabel=f"forecasts within {ACCURATE_WITHIN:.0%}, %",
        title="Alpha-lambda accuracy",
    )
    figure.legend(loc="outside right center")
    return figure


def _runs(validation: Validation) -> Figure:
    shown = np.unique(validation.samples.run)[:24]
    rows = -(-len(shown) // 4)
    figure = _figure(2.2 * rows + 0.5)
    for place, run in enumerate(shown, start=1):
        own = validation.samples.run == run
        samples, lives = validation.samples[own], validation.lives[own]
        axes = figure.add_subplot(rows, 4, place)
        axes.fill_between(samples.age, lives[:, 0], lives[:, 2], alpha=0.25)
        axes.plot(
            samples.age, lives[:, 1], samples.age, samples.remaining, "k--" if validation.runs[run].failed else "k:"
        )
        axes.set_title(f"run {run + 1}" + ("" if validation.runs[run].failed else " (unfinished)"), fontsize=10)
    figure.supxlabel("surges so far")
    figure.supylabel("surges left (dashed: true; dotted: at least)")
    return figure
