"""Pages as stored entries, so that a checkpoint costs what changed rather than what is held."""

from collections import defaultdict
from collections.abc import Mapping

from monitor.counts.page import EMPTY, Page

_PREFIX = "counts/"
_MOST_ENTRIES = 256


class Journal:
    """A page is stored as entries that add up to it, and rewritten when they outweigh it."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        parts: dict[int, list[Page]] = defaultdict(list)
        for name in stored:
            if name.startswith(_PREFIX):
                parts[int(name.split("/")[1])].append(Page.from_bytes(stored[name]))
        self.pages: Mapping[int, Page] = {begin: Page.sum(some) for begin, some in parts.items()}
        self._sizes = {begin: [len(part) for part in some] for begin, some in parts.items()}

    def changes(self, pages: Mapping[int, Page]) -> dict[str, bytes | None]:
        entries: dict[str, bytes | None] = {}
        for begin in self.pages.keys() | pages.keys():
            page, saved = pages.get(begin, EMPTY), self.pages.get(begin, EMPTY)
            if page is saved:
                continue
            sizes = self._sizes.pop(begin, [])
            change = Page.sum([page, -saved])
            if sum(sizes) + len(change) > 2 * len(page) or len(sizes) >= _MOST_ENTRIES:
                entries |= {f"{_PREFIX}{begin}/{n}": None for n in range(len(sizes))}
                sizes, change = [], page
            if len(change):
                entries[f"{_PREFIX}{begin}/{len(sizes)}"] = change.to_bytes()
                sizes.append(len(change))
            if sizes:
                self._sizes[begin] = sizes
        self.pages = pages
        return entries
