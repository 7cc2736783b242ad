"""A script that runs vl-convert: it reads a request as JSON, and prints the answer as JSON.

vl-convert's JavaScript engine aborts its process under `ulimit -v`, which login nodes often set.
So it has a process of its own, which imports nothing of gpuacs.
"""

import base64
import json
import re
import sys

import vl_convert

POINTS_PER_PIXEL = 0.75


def in_points(svg: str) -> str:
    """Resize an SVG image for PDF, which takes its pixels as points."""

    def resized(size: re.Match[str]) -> str:
        return f'{size[1]}="{float(size[2]) * POINTS_PER_PIXEL}"'

    return re.sub(r'(width|height)="([\d.]+)"', resized, svg, count=2)


def main() -> None:
    vl_convert.vegalite_to_svg({"mark": "point"}, allowed_base_urls=[])  # load Vega while waiting
    request = json.load(sys.stdin)
    images = [vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]) for spec in request["specs"]]
    pdfs = [base64.b64encode(vl_convert.svg_to_pdf(in_points(svg))).decode() for svg in images]
    library = vl_convert.javascript_bundle() if request["library"] else None  # type: ignore[call-arg]
    json.dump({"svgs": images, "pdfs": pdfs, "library": library}, sys.stdout)


if __name__ == "__main__":
    main()
