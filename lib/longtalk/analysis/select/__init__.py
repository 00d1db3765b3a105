"""Select: the replies that demonstrably draw on an earlier session."""

from .rule import select_replies as select_replies
from .subsets import keys_of as keys_of
from .subsets import matched_controls as matched_controls
from .subsets import read_selection as read_selection
from .subsets import save_selection as save_selection
from .subsets import second_selection as second_selection
from .subsets import selection as selection
from .subsets import strangers_for as strangers_for
from .subsets import subset_keys as subset_keys
from .subsets import whole_sessions as whole_sessions
