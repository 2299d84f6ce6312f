"""The HTML page. It holds its pictures and styles, and has no scripts."""

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from ships_cli.report.style import Rendered, readable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin-bottom: .3rem }
h2 { font-size: 1.3rem; border-bottom: 1px solid #ccc; margin-top: 2.5rem }
a { color: #0072B2 } nav a { margin-right: 1rem }
figure { margin: 2rem 0; break-inside: avoid } img { display: block; max-width: 100%; margin: auto }
figcaption { font-size: .9rem; margin: .5rem 0 }
.files { display: inline-block } .files, footer { font-size: .8rem; color: #555 }
.warning { border-left: 4px solid #E69F00; padding-left: .7rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .85rem;
  font-variant-numeric: tabular-nums; border-top: 1px solid; border-bottom: 1px solid }
th { border-bottom: 1px solid; vertical-align: bottom }
th, td { padding: .2rem .6rem; text-align: left } .number { text-align: right; white-space: nowrap }
tbody tr:nth-child(even) { background: #f5f5f5 }
"""
_PIXELS_PER_INCH = 124  # a full-width figure fills the column


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Table:
    """`columns` has the heading and number format of each column shown; text has no format."""

    title: str
    caption: str
    rows: pd.DataFrame
    columns: dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Section:
    title: str
    summary: str
    parts: list[Picture | Table]
    provenance: str = ""
    warnings: Sequence[str] = ()

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _text(value: object) -> str:
    return html.escape(readable(value))


def _caption(label: str, part: Picture | Table, after: str = "") -> str:
    heading = f"<b>{label}. {_text(part.title)}.</b>"
    return f"<figcaption>{heading} {_text(part.caption)} {after}</figcaption>"


def _picture(number: int, picture: Picture, image: Rendered, stem: str) -> str:
    data = base64.b64encode(image.png).decode()
    files = f'<span class="files">{_text(stem)}.{picture.name}.png, .pdf</span>'
    width = round(image.inches * _PIXELS_PER_INCH)
    tag = f'<img alt="{_text(picture.title)}" width="{width}" src="data:image/png;base64,{data}">'
    return f"<figure>{tag}{_caption(f'Figure {number}', picture, files)}</figure>"


def _table(number: int, table: Table) -> str:
    shown = {name: column for name, column in table.columns.items() if name in table.rows}

    def cell(tag: str, words: str, is_number: object) -> str:
        kind = ' class="number"' if is_number else ""
        return f"<{tag}{kind}>{_text(words)}</{tag}>"

    def line(row: dict[str, object]) -> str:
        cells = (
            cell("td", "–" if pd.isna(row[name]) else format(row[name], spec), spec)
            for name, (_, spec) in shown.items()
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = "".join(cell("th", heading, spec) for heading, spec in shown.values())
    body = "\n".join(map(line, table.rows.to_dict("records")))
    grid = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<figure>{_caption(f"Table {number}", table)}<div class="scroll">{grid}</div></figure>'


def html_page(name: str, sections: list[Section], images: dict[str, Rendered]) -> str:
    """`name` is the results' prefix; `images` has every picture of the sections, by name."""
    links = (f'<a href="#part{i}">{_text(part.title)}</a>' for i, part in enumerate(sections))
    title = f"ships report: {_text(name)}"
    lines = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        f"<nav>{' '.join(links)}</nav>" if len(sections) > 1 else "",
    ]
    pictures = tables = 0
    for index, section in enumerate(sections):
        lines.append(f'<h2 id="part{index}">{_text(section.title)}</h2>')
        lines.append(f"<p>{_text(section.summary)}</p>")
        lines += [f'<p class="warning">Warning: {_text(text)}</p>' for text in section.warnings]
        for part in section.parts:
            if isinstance(part, Picture):
                pictures += 1
                lines.append(_picture(pictures, part, images[part.name], f"{name}.report"))
            else:
                tables += 1
                lines.append(_table(tables, part))
        lines.append(f"<footer>{_text(section.provenance)}</footer>")
    return "\n".join([*lines, "</body></html>\n"])
