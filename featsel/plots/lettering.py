"""Users' names as a picture can show them: short, never read as mathematics, and never as empty boxes."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

from featsel.errors import one_line

_WIDEST_NAME = 28  # in Latin letters; a Chinese character takes two


@dataclass
class Lettering:
    """Labels the names of one figure, and remembers the fonts that they need."""

    keeps_text: bool = False
    """The viewer draws the text, as in SVG, so a name needs no font here."""
    families: list[str] = field(default_factory=lambda: list(rcParams["font.family"]))
    """To be set on each label. matplotlib takes each character from the first that has it."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """What was shown for each name that no font has."""

    def label(self, name: str, stand_in: str) -> str:
        """The name as it can be drawn, or `stand_in` if no font has its letters."""
        shown = _shortened(one_line(name))
        if all(map(self._find_font, shown)) or self.keeps_text:
            return shown.replace("$", r"\$")
        return self.stand_ins.setdefault(name, stand_in)

    def notes(self) -> list[str]:
        """The notice that says which names were replaced, if any were."""
        if not self.stand_ins:
            return []
        pairs = ", ".join(f"{stand_in} is {name!r}" for name, stand_in in self.stand_ins.items())
        cure = "write .svg, or install a font with their letters"
        return [f"no installed font can draw some names, so the picture numbers them ({cure}): {pairs}"]

    def _find_font(self, character: str) -> bool:
        if any(_has(family, character) for family in self.families):
            return True
        if family := _family_with(character):
            self.families.append(family)
        return bool(family)


def _shortened(name: str) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    head, tail = name[:_WIDEST_NAME], name[_WIDEST_NAME:][-_WIDEST_NAME:]
    kept = list(head + tail)
    while sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in kept) > _WIDEST_NAME:
        del kept[len(kept) // 2]
    if len(kept) < len(name):
        kept[len(kept) // 2] = "…"
    return "".join(kept)


def _has(family: str, character: str) -> bool:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return bool(font_manager.get_font(path).get_char_index(ord(character)))


@cache
def _family_with(character: str) -> str | None:
    for path in _installed_fonts():
        with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
            font = FT2Font(path)
            is_boxes = "lastresort" in font.family_name.lower().replace(" ", "")
            if font.get_char_index(ord(character)) and not is_boxes:
                font_manager.fontManager.addfont(path)
                if _has(font.family_name, character):
                    return font.family_name
    return None


@cache
def _installed_fonts() -> list[str]:
    """Not matplotlib's cached list, which lacks fonts installed since. Sans-serif first, like the rest."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, path))
