"""Kim et al.'s EPISODE, and the baselines that are it with one part taken away."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from longtalk.core.prompts import stamp
from longtalk.core.stores import Cue
from longtalk.dialogue import Memory, Session
from longtalk.memory.bank import Bank, Entry
from longtalk.memory.extract import Extractor
from longtalk.memory.selectors import Choice, Selector
from longtalk.memory.system import Batched
from longtalk.memory.update import Step, Updater, update


def everything(memory: Memory, speaker: str) -> bool:
    return True


def unshared(memory: Memory, speaker: str) -> bool:
    return memory.kind in ("persona", "personal_event")


def individual(memory: Memory, speaker: str) -> bool:
    return memory.owner == speaker


def dated(memory: Memory) -> str:
    """Its text after its session's date, without which "last week" answers nothing."""
    return stamp(memory.date if isinstance(memory, Entry) else None) + memory.text


@dataclass(frozen=True)
class Framework(Batched):
    """Extracts and updates after a session, and selects before a reply. Its memory is a `Bank`.

    Without an updater, memories accumulate. `offers` says which of them a speaker may draw on.
    With `dated`, each is recalled after its session's date.
    """

    extractor: Extractor
    selector: Selector
    updater: Updater | None
    offers: Callable[[Memory, str], bool] = everything
    name: str = "episode"
    dated: bool = False

    def remember_many(self, ended: Sequence[tuple[Bank | None, Session]]) -> list[Bank]:
        extracted = self.extractor.extract([session for _, session in ended])
        steps = [
            Step(bank or Bank(), session.number, memories, session.date)
            for (bank, session), memories in zip(ended, extracted, strict=True)
        ]
        return update(steps, self.updater)

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        choices = [
            Choice(context, speaker, [m for m in bank.active if self.offers(m, speaker)])
            for bank, context, speaker in cues
        ]
        show = dated if self.dated else attrgetter("text")
        return [
            [show(choice.pool[place]) for place in places]
            for choice, places in zip(choices, self.selector.select(choices), strict=True)
        ]
