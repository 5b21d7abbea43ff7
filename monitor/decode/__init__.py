"""From raw events to batches of columns.

records or file rows → Table (a column for each path) → select → Converter → Batch
"""

from monitor.decode.decoder import Decoder
from monitor.decode.records import Records
from monitor.decode.registry import RegistryUnavailable
from monitor.decode.rejects import Rejection

__all__ = ["Decoder", "Records", "RegistryUnavailable", "Rejection"]
