"""Cells of the plots, each drawn and saved as a PNG image."""

import io

from speed import peers
from speed.cells import BASE, BITS, BOTH, OBSERVATIONS, Job, Row
from speed.inputs import SEED, Campaign

from binopt import plots
from binopt.objectives import get_benchmark


def drawing(name, draw, prepare):
    def function(watch, size):
        import matplotlib.pyplot as plt

        arguments = prepare(size)
        for _ in watch:
            with watch:
                draw(*arguments)
                plt.savefig(io.BytesIO(), format="png")
            plt.close("all")

    return Job(name, function)


def result(size):
    return [Campaign(size).optimizer().get_result()]


def network(size):
    optimizer = Campaign(size).optimizer(surrogate="cnn")
    optimizer.ask()  # trains
    return [optimizer]


def network_and_design(size):
    (optimizer,) = network(size)
    return optimizer, optimizer.Xi[0]


def coating(size):
    problem = get_benchmark(f"filter4-{size.bits}")
    return problem.space.rvs(1, SEED)[0], problem


def plot(name, prepare, sizes, optunas=None):
    def ours(*arguments):
        getattr(plots, name)(*arguments)

    def theirs(study):
        from optuna.visualization import matplotlib

        getattr(matplotlib, optunas)(study)

    peer = drawing(f"Optuna, {optunas}", theirs, lambda size: [peers.optuna_study(Campaign(size))])
    return Row(
        f"`{name}`", drawing(f"binopt {name}", ours, prepare), [peer] if optunas else (), sizes
    )


PLOTS = [
    plot("plot_convergence", result, OBSERVATIONS, "plot_optimization_history"),
    plot("plot_importance", result, BOTH, "plot_param_importances"),
    plot("plot_parity", result, BOTH),
    plot("plot_near_optimal", result, BOTH),
    plot("plot_design", result, BITS),
    plot("plot_spectrum", coating, BITS),
    plot("plot_loss", network, [BASE]),
    plot("plot_feature_maps", network_and_design, [BASE]),
    plot("plot_ibo_trace", network, [BASE]),
]
