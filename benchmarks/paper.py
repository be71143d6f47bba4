"""Repeat the experiments of Dorffner's paper: draw its two figures and its sweep, and print the numbers.

python benchmarks/paper.py
"""

import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from nearplane.data import Feature, Floats, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.params import AutoParams, FlatsParams, PaperParams, Params, PlanesParams
from nearplane.training import Trained, train
from public_data import read_tables

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
BLUE, ORANGE = "#1f6fb2", "#d9730d"

XOR = LabelledRows(
    features=(Feature("a"), Feature("b")),
    rows=np.array([[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1.0, 0.0]]),
    classes=(0, 1),
    targets=np.array([0, 0, 1, 1]),
)
XOR_EPOCHS = (1, 25, 50, 100, 200, 500)

SONAR = PaperParams(units_per_class=5, learning_rate=0.1, epochs=3000, scaling="none")
SWEEP_UNITS = (2, 3, 5, 7, 10)
SWEEP_RATES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
SWEEP_SEEDS = 3


def train_xor(epochs: int, seed: int) -> Trained:
    params = PaperParams(units_per_class=1, batch="sum", learning_rate=0.01, epochs=epochs, scaling="none")
    return train(XOR, params, seed)


def draw_xor() -> None:
    """Figure 1. A seed fixes the start, so shorter runs are the earlier epochs of the longest."""
    figure, panels = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
    for index, epochs in enumerate(XOR_EPOCHS):
        items = train_xor(epochs, seed=0).model.describe_units()["items"]
        for panel, item in zip(panels, items, strict=True):
            weights = np.array(item["weights"])
            foot = weights * item["bias"] / (weights @ weights)
            panel.axline(
                tuple(foot),
                (foot[0] - weights[1], foot[1] + weights[0]),
                color=plt.colormaps["viridis_r"]((index + 1) / len(XOR_EPOCHS)),
                linewidth=2.5 if epochs == XOR_EPOCHS[-1] else 1.2,
                label=str(epochs),
            )
    for target, panel in enumerate(panels):
        faces = np.where(XOR.targets == target, "black", "white")
        panel.scatter(*XOR.rows.T, c=faces, edgecolors="black", s=70, zorder=3)
        panel.set(xlim=(-0.75, 1.75), ylim=(-0.75, 1.75), xticks=(0, 1), yticks=(0, 1), aspect="equal")
        panel.set_title(f"The unit of class {target} (filled rows)")
    figure.legend(*panels[0].get_legend_handles_labels(), title="epochs", loc="outside right center")
    save(figure, "xor")
    solved = sum(train_xor(500, seed).metrics["train"]["accuracy"] == 1 for seed in range(100))
    print(f"XOR: all four rows right from {solved} of 100 seeds\n")


def draw_curves(runs: list[Trained]) -> None:
    """Figure 2."""
    figure, panel = plt.subplots(figsize=(7, 3.8), layout="constrained")
    epochs = [point["epoch"] for point in runs[0].history]
    for key, label, color in (("train_accuracy", "training", BLUE), ("validation_accuracy", "test", ORANGE)):
        curves = 100 * np.array([[point[key] for point in run.history] for run in runs])
        panel.fill_between(epochs, curves.min(axis=0), curves.max(axis=0), color=color, alpha=0.15, lw=0)
        panel.plot(epochs, curves.mean(axis=0), color=color, label=label)
    panel.set(xlabel="epochs", ylabel="% correct", xlim=(0, epochs[-1]), ylim=(30, 100))
    panel.set_title(f"Sonar, 10 units, η = 0.1: mean and range of {len(runs)} seeds")
    panel.legend(loc="lower right", ncols=2)
    save(figure, "sonar-curves")


def compare_methods(training: LabelledRows, test: LabelledRows) -> None:
    methods: dict[str, Params] = {
        "paper, unscaled": SONAR,
        "planes": PlanesParams(),
        "flats, plain": FlatsParams(softness=0),
        "flats, plain, unscaled": FlatsParams(softness=0, scaling="none"),
        "flats": FlatsParams(),
        "flats, unscaled": FlatsParams(scaling="none"),
    }
    print("| sonar, ten seeds | training | test | test range | test recall: mine | rock |")
    for name, params in methods.items():
        runs = [train(training, params, seed, test) for seed in range(10)]
        fit, held = np.array([accuracies(run) for run in runs]).T
        recalls = [[100 * c["recall"] for c in run.metrics["validation"]["per_class"]] for run in runs]
        mine, rock = np.mean(recalls, axis=0)
        print(
            f"| {name} | {fit.mean():.1f} | {held.mean():.1f} | {held.min():.1f} to {held.max():.1f} "
            f"| {mine:.1f} | {rock:.1f} |"
        )
        if params is SONAR:
            draw_curves(runs)


def compare_orders(training: LabelledRows, test: LabelledRows) -> None:
    """The order of the rows decides a search's folds."""
    print("| sonar, ten row orders | training | test | test range |")
    orders = [np.random.default_rng(seed).permutation(len(training.rows)) for seed in range(10)]
    fit, held = np.array([accuracies(train(training.take(order), AutoParams(), 0, test)) for order in orders]).T
    print(f"| auto | {fit.mean():.1f} | {held.mean():.1f} | {held.min():.1f} to {held.max():.1f} |")


def accuracies(run: Trained) -> tuple[float, float]:
    return 100 * run.metrics["train"]["accuracy"], 100 * run.metrics["validation"]["accuracy"]


def sweep(training: LabelledRows, test: LabelledRows, normalize: bool) -> Floats:
    """Accuracy as (units, rates, seeds, training or test), with NaN for a run that diverged."""
    scores = np.full((len(SWEEP_UNITS), len(SWEEP_RATES), SWEEP_SEEDS, 2), np.nan)
    for row, column, seed in np.ndindex(scores.shape[:3]):
        changes = {"units_per_class": SWEEP_UNITS[row], "learning_rate": SWEEP_RATES[column]}
        params = SONAR.model_copy(update=changes | {"normalize": normalize})
        try:
            scores[row, column, seed] = accuracies(train(training, params, seed, test))
        except InvalidInput as error:
            if error.code != "diverged":
                raise
    return scores


def draw_sweep(training: LabelledRows, test: LabelledRows) -> None:
    figure, grid = plt.subplots(2, 2, figsize=(9, 6), layout="constrained", sharex=True, sharey=True)
    colors = plt.colormaps["Blues"].with_extremes(bad="#eeeeee")
    print("\n| normalize | η | diverged | training | test |")
    for panels, normalize in zip(grid, (True, False), strict=True):
        scores = np.ma.masked_invalid(sweep(training, test, normalize))
        for side, panel in enumerate(panels):
            means, finished = scores[..., side].mean(axis=2), scores[..., side].count(axis=2)
            panel.imshow(means, cmap=colors, vmin=40, vmax=125, aspect="auto")
            for cell in itertools.product(*map(range, means.shape)):
                text = (f"{means[cell]:.0f}" if finished[cell] else "") + "×" * (SWEEP_SEEDS - finished[cell])
                panel.text(cell[1], cell[0], text, ha="center", va="center")
            panel.set_title(f"{('Training', 'Test')[side]}, {'with' if normalize else 'no'} normalisation")
            panel.set_xticks(range(len(SWEEP_RATES)), map(str, SWEEP_RATES))
            panel.set_yticks(range(len(SWEEP_UNITS)), [str(2 * units) for units in SWEEP_UNITS])
        for column, rate in enumerate(SWEEP_RATES):
            runs = scores[:, column].reshape(-1, 2)
            shown = [f"{mean:.1f}" for mean in runs.mean(axis=0)] if runs.count() else ["", ""]
            print(f"| {normalize} | {rate} | {len(runs) - runs[:, 0].count()} | {' | '.join(shown)} |")
    figure.suptitle(f"Sonar: % correct, mean of {SWEEP_SEEDS} seeds. Each × is a run that diverged.")
    figure.supxlabel("learning rate η")
    figure.supylabel("units in all")
    save(figure, "sonar-sweep")


def save(figure: Figure, name: str) -> None:
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"{name}.png", dpi=90, metadata={"Software": None})
    plt.close(figure)


def main() -> None:
    plt.switch_backend("agg")
    training, test = read_tables("sonar/train.csv", "sonar/test.csv")
    draw_xor()
    compare_methods(training, test)
    compare_orders(training, test)
    draw_sweep(training, test)


if __name__ == "__main__":
    main()
