"""The readings as the Markdown tables of the documentation."""

from math import isnan, log10, nan

from pages import markdown, renew
from speed import asking, commands, drawing, runs, simulating, solving, storing
from speed.cells import BASE, BITS, BOTH, OBSERVATIONS
from speed.results import Reading

TARGET = 0.5  # of the fastest peer's time
BY_SIZE = {
    "cycle": asking.METHODS + asking.CHEAPEST + asking.BATCHES,
    "solvers": solving.SOLVERS,
    "looking": asking.LOOKING,
    "store": storing.STORE,
    "commands": commands.COMMANDS,
    "loops": runs.LOOPS,
    "plots": drawing.PLOTS,
    "simulators": simulating.SIMULATORS,
    "materials": simulating.MATERIALS,
    "others": [*commands.STARTING, solving.ENUMERATION],
}
BY_SURROGATE = {
    "pairs": asking.pairs(BITS),
    "pairs-by-n": asking.pairs(OBSERVATIONS),
    "kinds": asking.kinds(gp=BITS, fm=BITS, cnn=[BASE]),
    "kinds-by-n": asking.kinds(gp=OBSERVATIONS, fm=OBSERVATIONS),
}
GRID = [row for rows in (BY_SIZE | BY_SURROGATE).values() for row in rows]
LONG = [*runs.RACE, runs.WORKERS]


def write_report(readings, page):
    """Renew each table that the page holds between two marks."""
    tables = {name: _by_size(readings, rows) for name, rows in BY_SIZE.items()}
    tables |= {name: _by_surrogate(readings, rows) for name, rows in BY_SURROGATE.items()}
    tables["first"] = _by_size(readings, asking.METHODS, "first_ms")
    tables |= {"growth": _growth(readings), "race": _race(readings), "workers": _workers(readings)}
    renew(page, tables)


def _number(value):
    """Give two significant digits."""
    rounded = float(f"{value:.2g}")
    return "–" if isnan(value) else f"{rounded:,f}".rstrip("0").rstrip(".")


def _time(readings, job, size, field):
    """Return the time, and whether it is only a lower bound."""
    reading = readings.get(job.cell(size), Reading())
    was_last = field == "ms" or isnan(reading.ms)
    return getattr(reading, field), bool(reading.ran_out) and was_last


def entry(readings, row, size, field="ms", with_ratio=True):
    """Return a time and its ratio to the fastest peer's, in bold if that misses the target."""
    ms, ran_out = _time(readings, row.job, size, field)
    if isnan(ms):
        return "out" if ran_out else "–"
    text = ">" * ran_out + _number(ms)
    peers = [_time(readings, peer, size, field) for peer in row.peers]
    timed = [peer for peer in peers if not isnan(peer[0])]
    if not timed:
        return text + "†" * any(out for _, out in peers)
    peer_ms, peer_ran_out = min(timed)
    if ran_out and peer_ran_out:
        return text + "†"
    if with_ratio:
        text += f" ({'>' * ran_out}{'<' * peer_ran_out}{_number(ms / peer_ms)})"
    return f"**{text}**" if ms / peer_ms > TARGET and not peer_ran_out else text


def _peak(readings, row):
    cells = [readings.get(row.job.cell(size), Reading()) for size in row.sizes]
    return _number(max((max(1, each.mb) for each in cells if not isnan(each.mb)), default=nan))


def _by_size(readings, rows, field="ms"):
    sizes = [size for size in BOTH if any(size in row.sizes for row in rows)]
    names = [f"{size.bits:,} bits" if size in BITS else f"n = {size.n:,}" for size in sizes]
    lines = [
        [
            row.label,
            ", ".join(dict.fromkeys(peer.name.split(",")[0] for peer in row.peers)),
            *(entry(readings, row, size, field) if size in row.sizes else "" for size in sizes),
            _peak(readings, row),
        ]
        for row in rows
    ]
    return markdown(["", "Peer", *(names if len(sizes) > 1 else ["ms"]), "MB"], lines)


def _by_surrogate(readings, rows):
    columns, lines = list(dict.fromkeys(row.column for row in rows)), {}
    for row in rows:
        times = " / ".join(entry(readings, row, size, with_ratio=False) for size in row.sizes)
        lines.setdefault(row.label, dict.fromkeys(columns, ""))[row.column] = times
    return markdown(["", *columns], [[label, *line.values()] for label, line in lines.items()])


def per_tenfold(readings, job, small, large, field):
    """Return the factor by which a cost would grow over a tenfold step, at the rate of this one."""
    before, after = (readings.get(job.cell(size), Reading()) for size in (small, large))
    floor = 1.0 if field == "mb" else 0.0  # less than a megabyte is noise
    low, high = (max(getattr(each, field), floor) for each in (before, after))
    decades = log10(large.bits * large.n / (small.bits * small.n))
    factor = nan if before.ran_out else (high / low) ** (1 / decades)
    is_bound = _time(readings, job, large, field)[1] and not isnan(factor)
    text = ">" * is_bound + _number(factor)
    return f"**{text}**" if factor > 10 else text


def _growth(readings):
    steps = {
        "16 to 200 bits": (BITS[0], BITS[2]),
        "200 to 1,000 bits": BITS[2:],
        "n = 50 to 500": OBSERVATIONS[:2],
        "n = 500 to 5,000": OBSERVATIONS[1:],
    }
    lines = [
        [f"{name}: {cost}", *(per_tenfold(readings, job, *step, field) for step in steps.values())]
        for name, job in (("the default", asking.loop()), ("CNN-IBO", asking.loop("cnn")))
        for cost, field in (("a cycle", "ms"), ("the first ask", "first_ms"), ("memory", "mb"))
    ]
    return markdown(["", *steps], lines)


def _race(readings):
    lines = []
    for row in runs.RACE:
        value = readings.get(row.job.cell(runs.LARGE), Reading()).value
        best = "–" if isnan(value) else f"{value:.4f}"
        lines.append([row.label, best, entry(readings, row, runs.LARGE), _peak(readings, row)])
    return markdown(["", "Best value", "ms a design", "MB"], lines)


def _workers(readings):
    busy = readings.get(runs.WORKERS.job.cell(*runs.WORKERS.sizes), Reading()).value
    return "Not measured." if isnan(busy) else f"The workers were busy for {busy:.1%} of the time."
