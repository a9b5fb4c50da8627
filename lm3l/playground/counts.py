"""The counts under the planes, in the words of the other pages."""

from lm3l.order.fate import Fate
from lm3l.present import wording

FALSE_PAIRS = "False pairs"
MEANINGS = wording.MEANINGS | {
    FALSE_PAIRS: "Comparable after the map, but not before, or not that way round."
}


def counts_after(fate: Fate) -> dict[str, str]:
    return wording.count_texts(fate.after) | {
        wording.KEPT: wording.percent(fate.kept_share),
        FALSE_PAIRS: f"{fate.new_pairs:,}",
    }


def counts_before(fate: Fate) -> dict[str, str]:
    counts = fate.before
    return counts_after(Fate(counts, counts, counts.consistent, counts.clashing))
