"""Everything that outlives the process, kept in `state_dir`."""

from monitor.state.state import State

__all__ = ["State"]
