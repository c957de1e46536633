"""Pictures of studies, models and designs, and a report that puts them on one page.

Each ``plot_`` function draws on `ax`, or on a new figure, and returns the axes. None changes a
study or matplotlib's settings.
"""

from binopt.plots._convergence import plot_convergence
from binopt.plots._design import plot_design
from binopt.plots._effects import plot_effects
from binopt.plots._near_optimal import plot_near_optimal
from binopt.plots._networks import plot_feature_maps, plot_ibo_trace, plot_loss
from binopt.plots._pareto import plot_pareto
from binopt.plots._parity import plot_parity
from binopt.plots._report import check_report_path as check_report_path  # for the commands
from binopt.plots._report import write_report
from binopt.plots._sites import plot_change_costs, plot_importance
from binopt.plots._spectrum import plot_spectrum

__all__ = [
    "plot_change_costs",
    "plot_convergence",
    "plot_design",
    "plot_effects",
    "plot_feature_maps",
    "plot_ibo_trace",
    "plot_importance",
    "plot_loss",
    "plot_near_optimal",
    "plot_pareto",
    "plot_parity",
    "plot_spectrum",
    "write_report",
]
