"""The pieces of a self-contained HTML page. Every text that goes in is escaped here."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from binopt._study import as_line

MAX_CELL = 500  # characters
START = '<!DOCTYPE html>\n<html lang="en" data-generator="binopt">\n'
HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 50rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.5rem 0 .5rem; border-bottom: 1px solid #ddd }
figure { margin: 1rem 0 }
img { width: 100% }
figcaption { color: #555; font-size: .9rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { text-align: left; vertical-align: top; padding: .15rem 1.5rem .15rem 0 }
th, td:not(:last-child) { white-space: nowrap }
div { overflow-x: auto }
div td:last-child { min-width: 12rem }
pre { white-space: pre-wrap; background: #f4f4f4; padding: .75rem; max-height: 12rem;
  overflow: auto; font-size: .85rem }
</style>
"""


def page(title: str, parts: Iterable[str]) -> str:
    head = f"<head>\n{HEAD}{element('title', title)}\n</head>"
    return "\n".join([START + head, "<body>", element("h1", title), *parts, "</body>\n</html>\n"])


def element(tag: str, text: Any) -> str:
    return f"<{tag}>{escape(as_line(text))}</{tag}>"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = ["".join(element("th", name) for name in header)]
    lines += ["".join(element("td", as_line(cell, MAX_CELL)) for cell in row) for row in rows]
    return "<div><table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table></div>"


def figure(draw: Callable[..., Axes], caption: str, height: float = 4.0) -> str:
    """Return what ``draw(ax=...)`` draws as an SVG image, whose text the browser sets."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "binopt"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas = Figure(figsize=(8.0, height), layout="constrained")
        draw(ax=canvas.subplots())
        canvas.savefig(file := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    image = f'<img alt="{escape(caption.partition(".")[0])}" src="{source}">'
    return f"<figure>{image}{element('figcaption', caption)}</figure>"
