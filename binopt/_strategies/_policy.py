"""The constants of the search.

Those without a source come from our own tuning on the problems of docs/benchmarks.md.
"""

# First designs
N_INITIAL = 10  # the paper on CNN-IBO takes 25
MAX_INITIAL = 24
LEAST_PATTERN_SITES = 8  # of a block that is drawn as a smooth random field
MAX_PATTERN_LEVELS = 16
MAX_BLUR = 1.2  # sites
LEVEL_BIAS = 0.5  # in standard deviations of the field

# Each search
N_STARTS = 8  # known designs that a solver starts from
# EI often counts only an improvement by this many standard deviations of the targets (the ξ of
# Kushner 1964). Otherwise the many small gains next to the best design outweigh any larger step.
MARGIN, MARGIN_SHARE = 0.25, 0.7
# Failed trials do not update the value model, so its variance, and so EI, stays high there. This
# power of the probability of success offsets that.
SUCCESS_POWER = 16.0

# Limits and several objectives
LEADER_FEASIBILITY = (
    0.37  # the least probability of keeping a limit, for a design to be improved on
)
PARETO_MARGIN = 0.2  # as a share of `MARGIN`
REFERENCE_SLACK = 1.0  # times the front's extent; with less, the front's ends stop growing

# Batches
MAX_SEARCHES = 8  # for one batch
SPARE_CANDIDATES = 128  # rows beyond a batch, from which to choose distant ones
MAX_CONDITIONED = 128  # of the latest pending designs, for the Kriging believer
MAX_SPACED = 1024  # of the latest pending designs, which new ones keep their distance from
LARGE_SPACING = 4  # sites, in a large space, where a result says little about each of many changes

# Trust regions (as in Wan et al. 2021, arXiv:2102.07188)
TRUST_PATIENCE = 5  # evaluations without an improvement
TRUST_SHARE = 0.25  # of the searches after that
TRUST_WIDE_SHARE = 0.3  # of those, which allow two changes instead of one

# Tabu regions (after Glover 1989)
TABU_PATIENCE = 25
TABU_MAX_SHARE = 0.75  # of the searches; the share grows with the evaluations without improvement
TABU_RADII = 0.3, 0.7  # as a share of the distance between random designs
TABU_STOP, TABU_MAX_CENTERS = 0.4, 8  # the number of regions is geometric, with this probability

# Repeats under noise
N_REPEATABLE = 8  # leading designs
LEAST_REPEAT_WORTH = 1e-4  # in standard deviations of the targets
MAX_CONFIRMATIONS = 3  # measurements of an outlier; the median of three survives one faulty value

# Cheaper levels and related studies
N_PAIRS = 5  # first designs that a source knows
PAIR_QUANTILES = 0.0, 0.95, 0.3, 0.7, 0.1  # of their ranks in the source
N_UNPAIRED = 8  # of the latest dear designs, which are evaluated at the cheap levels too
FIRST_CHEAP_COST = 2.0  # the most for the first designs of the cheapest level, in dear evaluations
# The cost of the cheap levels, as a share of that of the dearest plus `HEAD_START` evaluations.
# It is the largest share times the squared correlation, or the least.
LEAST_CHEAP_SHARE, MAX_CHEAP_SHARE, HEAD_START = 0.06, 0.5, 5
# EI looks one step ahead, and undervalues exploration once the search has stalled. So a cheap
# evaluation counts as gaining at least this, in standard deviations of the targets.
LEAST_CHEAP_GAIN = 0.01
N_BEST, N_WORST, N_LATEST = 160, 32, 64  # of a source's results, which are rated at each ask
N_HINTS, N_HINT_STARTS = 32, 3  # of those: candidates in each search, and its starts
