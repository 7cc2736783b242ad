"""The manual's pages, and their fenced blocks."""

import re
from typing import NamedTuple

from gpuacs.text import yaml12
from pipeline.study.model import KEYS
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:as\s`([\w.-]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_FORMATS = ("csv", "json", "sacct", "swf", "text")


class Block(NamedTuple):
    name: str  # of the file that the reader is told to save it as
    language: str
    text: str

    @property
    def kind(self):
        if self.language == "yaml":
            if self.text.startswith(("apiVersion:", "requests:")):
                return "input"
            return "study" if yaml12.load(self.text).keys() & set(KEYS) else "scenario"
        if self.language in FILE_FORMATS:
            return "matrix" if self.text.startswith("class,") else "input"
        return self.language


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    return [Block(*found) for found in BLOCK.findall(page.read_text("utf-8"))]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
