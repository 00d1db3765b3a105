"""Kim et al.'s experiments: what the notebooks on memory share."""

from longtalk.analysis.memory import gold, self_chats
from longtalk.analysis.memory.modules import Modules

__all__ = ["Modules", "gold", "self_chats"]
