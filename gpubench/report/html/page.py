"""report.html: one file, with no script and nothing to fetch."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from gpubench import __version__
from gpubench.protocol import Array
from gpubench.report.html.charts import Chart
from gpubench.report.html.document import PagePart

_SIGNATURE = b'<meta name="generator" content="gpubench'


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(200)


def render(parts: Sequence[PagePart]) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpubench.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(chart_uri=_chart_uri, image_uri=_image_uri)
    page = templates.get_template("page.html").render(parts=parts, version=__version__)
    # A file name that is not valid text reaches us as lone surrogates.
    return page.encode("utf-8", "backslashreplace")


def _chart_uri(chart: Chart) -> str:
    return _data_uri("image/svg+xml", chart.render("svg"))


def _image_uri(pixels: Array) -> str:
    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "png")
    return _data_uri("image/png", output.getvalue())


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode('ascii')}"
