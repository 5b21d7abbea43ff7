"""One catalog for the whole cluster, so that a code and a limit mean the same to every member.

Only the leader adds to it. A member that meets a new name asks for it, and decodes the same
records again once the catalog has grown.
"""

import msgspec

from monitor.catalog import Catalog
from monitor.decode import Decoder, RegistryUnavailable
from monitor.decode.records import Records
from monitor.events import Batch


class Names(msgspec.Struct):
    models: list[str] = []
    segments: list[tuple[str, str]] = []


def size(catalog: Catalog) -> tuple[int, int]:
    return len(catalog.models), len(catalog.segments)


def admit(catalog: Catalog, names: Names) -> None:
    """Adds those that are new, as far as the limits allow."""
    for name in names.models:
        catalog.model_code(name)
    for field, value in names.segments:
        catalog.segment_code(field, value)


class AskingDecoder(Decoder):
    """Decodes with a copy of the catalog, and throws away a result that added to the copy."""

    def __init__(self, shared: Catalog) -> None:
        self._shared = shared
        self._renew()

    @property
    def wanted(self) -> Names | None:
        """What it waits for. Any growth of the catalog may be the answer, since it may be full."""
        if size(self._copy) == self._size or size(self._shared) != self._size:
            return None
        return Names(self._copy.models[self._size[0] :], self._copy.segments[self._size[1] :])

    def decode(self, records: Records, now: int) -> Batch:
        if size(self._shared) != self._size:
            self._renew()
        batch = super().decode(records, now)
        if self.wanted:
            # The source answers this by keeping the records for another try.
            raise RegistryUnavailable("new names")
        return batch

    def _renew(self) -> None:
        self._copy = Catalog(self._shared.config, self._shared.dump())
        self._size = size(self._copy)
        super().__init__(self._copy)
