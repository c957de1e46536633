"""A figure and a few headline numbers for each study. The names match `paper_studies`."""

import matplotlib.pyplot as plt
import numpy as np
from loops import N_INITIAL
from paper_studies import PROBLEMS
from scipy.spatial.distance import pdist

from binopt import plots
from binopt.objectives import get_benchmark
from binopt.solvers import IBOTrace

plt.style.use("tableau-colorblind10")
PAPERS_R2 = {
    "filter4-48": {"CNN": 0.917, "smaller CNN": 0.915},
    "diode": {"CNN": 0.876, "smaller CNN": 0.857},
}
LOOP_LABELS = {
    "published CNN-IBO": "CNN-IBO",
    "published FM": "FM, full annealing",
    "published FM, short": "FM, short annealing",
}


def panels(n_rows, n_columns, width=3.6, height=2.9, **options):
    size = width * n_columns, height * n_rows
    return plt.subplots(
        n_rows, n_columns, figsize=size, layout="constrained", squeeze=False, **options
    )[1]


def solvers(data):
    axes, numbers = panels(2, len(data), width=2.7, height=2.6), {}
    for (n_bits, study), (top, bottom) in zip(data.items(), axes.T, strict=True):
        minima = study["minima"]
        exact = ~np.isnan(minima["enumeration"])
        floor = np.nanmin(list(minima.values()), axis=0)
        compared = exact if exact.any() else ~exact
        shown = {"IBO": ".", "DPSO": "x", "enumeration": "_"}
        bins = np.histogram_bin_edges([floor, minima["IBO"], minima["DPSO"]], 14)
        for (label, marker), colour in zip(shown.items(), ("C0", "C1", "k"), strict=True):
            if len(values := minima[label][~np.isnan(minima[label])]):
                top.plot(study["cycles"], minima[label], marker, color=colour, label=label)
                bottom.hist(values, bins, density=True, histtype="step", color=colour)
        top.set(title=f"N = {n_bits}", xlabel="cycle", ylabel="network's minimum")
        bottom.set(xlabel="network's minimum", ylabel="density")
        gaps = {k: (v - floor)[compared] for k, v in minima.items() if k != "enumeration"}
        numbers[n_bits] = {"rows_scored": study["rows_scored"], "cycles": compared.sum()} | {
            label: {"hit_rate": np.mean(gap < 1e-5), "mean_gap": gap.mean()}
            for label, gap in gaps.items()
        }
    axes[0, 0].legend()
    return numbers


def convergence(data):
    ax = panels(1, 1, width=6, height=3.4)[0, 0]
    for (n_bits, best), style in zip(data.items(), ["-", "--", "-.", ":", "-"], strict=False):
        ax.plot(best[N_INITIAL - 1 :], style, label=f"N = {n_bits}")
    ax.set(xlabel="cycle", ylabel="best value so far")
    ax.legend(ncols=2)
    return {n_bits: best[-1] for n_bits, best in data.items()}


def learning_rates(data):
    axes, numbers = panels(len(data), 4, width=2.9, height=2.3, sharey="row"), {}
    for (name, study), row in zip(data.items(), axes, strict=True):
        numbers[name] = {} if np.isnan(study["enumerated"]) else {"enumerated": study["enumerated"]}
        for (rate, path), ax in zip(study["paths"].items(), row, strict=True):
            plots.plot_ibo_trace(IBOTrace(None, None, path["soft"], path["rounded"]), ax=ax)
            ax.get_legend().remove()
            ax.axhline(study["enumerated"], color="0.5", linewidth=0.8, label="enumeration")
            ax.set(title=f"{name}, lr = {rate:g}", ylabel="")
            best = np.minimum.accumulate(path["rounded"])
            numbers[name][rate] = {
                "median_start": np.median(best[-1]),
                "best_start": best.min(),
                "median_last_flip": np.median(path["last_flip"]),
            }
        row[0].set(ylabel="prediction")
    keys = axes[0, 0].get_legend_handles_labels()
    plt.figlegend(*keys, loc="outside lower center", ncols=5, fontsize="small")
    return numbers


def against_fm(data):
    axes, numbers = panels(1, 2, width=5, height=3.5)[0], {}
    for (name, loops), ax in zip(data.items(), axes, strict=True):
        numbers[name] = {}
        for (loop, curves), style in zip(loops.items(), ["-", "--", "-."], strict=True):
            best = curves[:, N_INITIAL - 1 :]
            ax.plot(best.mean(axis=0), style, label=LOOP_LABELS[loop])
            ax.fill_between(range(best.shape[1]), best.min(axis=0), best.max(axis=0), alpha=0.2)
            cycles = [c for c in (300, 1000) if c < best.shape[1]]
            numbers[name][loop] = {c: best[:, c].mean() for c in cycles} | {"final": best[:, -1]}
        ax.set(title=name, xlabel="cycle", ylabel="best value so far: mean and range")
    axes[0].legend()
    return numbers


def accuracy(data):
    for (name, trials), row in zip(data.items(), panels(2, 4, width=3.1), strict=True):
        fits = {label: each[0] for label, each in trials.items()}
        for label, ax in zip(("CNN", "FM"), row, strict=False):
            for part, (true, predicted) in fits[label]["parity"].items():
                text = f"{part}, R² = {fits[label]['r2'][part]:.3f}"
                ax.plot(true, predicted, ".", markersize=2, label=text)
            ax.axline((0, 0), slope=1, color="k", linewidth=0.5)
            ax.set(title=f"{name}: {label}", xlabel="simulated", ylabel="predicted")
            ax.legend(fontsize="small", markerscale=4)
        for losses, part in zip(fits["CNN"]["losses"], ("train", "validation"), strict=True):
            row[2].semilogy(losses, label=part)
        row[2].set(title=f"{name}: CNN loss", xlabel="epoch", ylabel="squared error / variance")
        row[2].legend(fontsize="small")
        points = [(fit["r2"]["validation"], label) for label in trials for fit in trials[label]]
        row[3].plot(*zip(*points, strict=True), ".", label="binopt's trials")
        row[3].plot(PAPERS_R2[name].values(), list(PAPERS_R2[name]), "x", label="paper")
        row[3].set(title=f"{name}: variants", xlabel="validation R²")
        row[3].legend(fontsize="small")
    return {
        name: {
            label: {part: [fit["r2"][part] for fit in fits] for part in ("train", "validation")}
            for label, fits in trials.items()
        }
        for name, trials in data.items()
    }


def feature_maps(data):
    numbers = {}
    for (layer, groups), row in zip(data.items(), panels(2, 6, 2.0, 2.0), strict=True):
        shown = [(group, maps) for group in groups for maps in groups[group][:3]]
        low, high = np.min([m for _, m in shown]), np.max([m for _, m in shown])
        for (group, maps), ax in zip(shown, row, strict=False):
            image = ax.imshow(maps, aspect="auto", vmin=low, vmax=high, cmap="cividis")
            ax.set(title=f"{group} design", xlabel="layer of the filter", yticks=[])
        row[0].set(ylabel=f"{layer} convolution:\nchannel")
        plt.colorbar(image, ax=row, label="activation")
        # Likeness is the distance among good designs over that among random ones.
        numbers[layer] = {
            view: pdist(see(groups["good"])).mean() / pdist(see(groups["random"])).mean()
            for view, see in (
                ("in place", lambda maps: maps.reshape(len(maps), -1)),
                ("averaged along the filter", lambda maps: maps.mean(axis=2)),
            )
        }
    return numbers


def spectra(data):
    filter_ax, diode_ax = panels(1, 2, width=5, height=3.4)[0]
    problem = get_benchmark(PROBLEMS[0])
    filter_ax.fill_between(
        problem.wavelengths_nm, problem.irradiance, color="0.88", label="sunlight"
    )
    filter_ax.axvspan(400, 750, fill=False, linestyle=":", label="band to pass")
    for label, winner in data[PROBLEMS[0]].items():
        filter_ax.plot(winner["nm"], winner["curve"], linewidth=0.8, label=label)
    for (label, winner), colour in zip(data["diode"].items(), ("C0", "C1"), strict=True):
        forward, backward = winner["curve"]
        diode_ax.plot(winner["nm"], forward, color=colour, label=f"{label}, forward")
        diode_ax.plot(winner["nm"], backward, "--", color=colour, label=f"{label}, backward")
    filter_ax.set(title=PROBLEMS[0], ylabel="transmitted irradiance (W / m² nm)")
    diode_ax.set(title="diode, with dispersive silver", ylabel="transmittance")
    for ax in (filter_ax, diode_ax):
        ax.set(xlabel="wavelength (nm)")
        ax.legend(fontsize="small")
    return {
        name: {label: {"y": w["y"], "bits": w["bits"]} for label, w in winners.items()}
        for name, winners in data.items()
    }


def near_optimal(data):
    for (name, trials), ax in zip(data.items(), panels(1, 2, 5, 3.4)[0], strict=True):
        rows = trials[0]["rows"]
        ax.imshow(rows, aspect="auto", cmap="Greys", interpolation="none")
        ax.set(title=f"{name}: first trial", xlabel="bit (black is 1)", ylabel="design, best first")
        ax.yaxis.get_major_locator().set_params(integer=True)
    return {
        name: {
            "designs": [len(trial["rows"]) for trial in trials],
            "local_minima": [trial["is_local_minimum"].sum() for trial in trials],
        }
        for name, trials in data.items()
    }
