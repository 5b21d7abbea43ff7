"""Everything that outlives the process, kept in `state_dir`."""

from monitor.state.state import State, locked

__all__ = ["State", "locked"]
