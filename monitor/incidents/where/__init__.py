"""Which part of the cases an incident is in. docs/where.md has the method."""

from monitor.incidents.where.search import Place, locate, parts_of
from monitor.incidents.where.spans import Spans, spans_of

__all__ = ["Place", "Spans", "locate", "parts_of", "spans_of"]
