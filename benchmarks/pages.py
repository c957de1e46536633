"""Tables that a benchmark writes into the documentation."""

import re


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def renew(page, tables):
    """Put each table between the page's marks `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text("utf-8")
    for name, content in tables.items():
        marks = rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)"
        text = re.sub(marks, rf"\1\n{content}\n\n\2", text, flags=re.DOTALL)
    page.write_text(text, "utf-8")
