"""What raters are asked: each paper's criteria and scale, in this project's words."""

from typing import Literal

from pydantic import BaseModel

_OPENINGS = {
    "replies": [
        "Each row of your sheet shows a conversation so far and a reply that could come next.",
        "Rate the reply only. A conversation may come up twice, with another reply: judge each",
        "row by itself. A name with nothing after it is an empty reply, and is rated too.",
    ],
    "self-chats": [
        "Each row of your sheet shows how a conversation opens, under context, and how it goes on,",
        "under reply. The two have talked before. Rate how it goes on, as a whole. An opening may",
        "come up twice: judge each row by itself. A name with nothing after it is an empty line.",
    ],
}


class Rubric(BaseModel, frozen=True):
    criteria: dict[str, str]
    scale: dict[int, str]
    asks_confidence: bool
    unit: Literal["replies", "self-chats"] = "replies"
    """What a row holds."""

    @property
    def bounds(self) -> tuple[int, int]:
        return min(self.scale), max(self.scale)

    @property
    def asked(self) -> list[str]:
        """The columns of a sheet that a rater fills in."""
        return [*self.criteria, *["confident"] * self.asks_confidence]

    def instructions(self) -> str:
        lines = [
            *_OPENINGS[self.unit],
            "",
            *(f"{name}: {question}" for name, question in self.criteria.items()),
            "",
            "Give each of these one whole number:",
            *(f"  {value}  {meaning}" for value, meaning in self.scale.items()),
            "",
        ]
        if self.asks_confidence:
            lines += [
                "confident: yes if you are sure of this row's ratings, no if you are not.",
                "",
            ]
        lines += [
            "Leave a cell empty if you cannot rate it. Work alone, and do not change the item",
            "column. Turn on text wrapping to see a whole conversation. Save the sheet as CSV.",
        ]
        return "\n".join(lines) + "\n"


# Kim et al.'s text gives no scale for their human raters. This is the scale of their model judge.
_KIMS_SCALE = {0: "not at all", 1: "a little", 2: "fairly", 3: "very much"}
RUBRICS = {
    "nishida": Rubric(
        criteria={
            "consistency": "Taken alone, is the reply well formed, and does it agree with itself?",
            "coherence": "Does it fit what was just said, and carry on from there?",
            "engagingness": "Does it say something that you would care to hear?",
        },
        scale={1: "bad", 2: "somewhat bad", 3: "middling", 4: "somewhat good", 5: "good"},
        asks_confidence=True,
    ),
    "kim": Rubric(
        criteria={
            "coherence": "Does the reply follow from what came before, even if the topic moves on?",
            "engagingness": "Is there feeling in it, or something at stake for these two people?",
            "closeness": "Does it show that they know each other well, even in a quarrel?",
        },
        scale=_KIMS_SCALE,
        asks_confidence=False,
    ),
    "kim_self_chats": Rubric(
        criteria={
            "coherence": "Does each line follow from those before it, even if the topic moves on?",
            "engagingness": "Is there feeling in it, or something at stake for these two people?",
            "closeness": "Does it show that they know each other well, even in a quarrel?",
        },
        scale=_KIMS_SCALE,
        asks_confidence=False,
        unit="self-chats",
    ),
}
