"""Reads the pages of the manual."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SUFFIXES = {"c": ".c", "cuda": ".cu", "fortran": ".f90", "python": ".py", "cmake": ".cmake"}


@dataclass
class Block:
    name: str  # the anchor of its heading and its number under that heading, as in "links.1"
    language: str
    line: int
    text: str = ""


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.anchors: list[str] = []
        self.blocks: list[Block] = []
        self.prose = ""
        headings: Counter[str] = Counter()
        fenced, count = False, 0
        for number, line in enumerate(path.read_text().splitlines(keepends=True), 1):
            if fence := re.match(r"\s*(?:```|~~~)\s*(\S*)", line):
                fenced = not fenced
                if fenced:
                    count += 1
                    self.blocks.append(Block(f"{self.anchors[-1]}.{count}", fence[1], number + 1))
            elif fenced:
                self.blocks[-1].text += line
            else:
                self.prose += line
                if heading := re.match(r"#+ (.*)", line):
                    anchor = re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-")
                    repeats = headings[anchor]
                    self.anchors.append(f"{anchor}-{repeats}" if repeats else anchor)
                    headings[anchor] += 1
                    count = 0

    def code(self, language: str) -> list[Block]:
        return [block for block in self.blocks if block.language == language]
