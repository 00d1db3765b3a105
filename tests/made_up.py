"""Small episodes for tests."""

from longtalk.dialogue import Episode, Session, Utterance


def episode(id, *sessions):
    """Each session is a list of `Speaker: text` lines."""
    return Episode(
        id,
        tuple(
            Session(
                s,
                tuple(
                    Utterance(f"D{s}:{n}", *line.split(": ", 1)) for n, line in enumerate(lines, 1)
                ),
            )
            for s, lines in enumerate(sessions, 1)
        ),
    )


def numbered(id, *lengths, speakers=("Ann", "Bob")):
    """An episode in which each utterance says where it stands, as `e1s2u3`."""
    sessions = [
        [f"{speakers[n % 2]}: {id}s{s}u{n}" for n in range(length)]
        for s, length in enumerate(lengths, 1)
    ]
    return episode(id, *sessions)


class Scripted:
    """A generator whose answer is a text, or a function of the prompt's body."""

    name = "scripted"

    def __init__(self, answer):
        self.answer, self.prompts = answer, []

    def generate(self, prompts, decoding=None):
        prompts = list(prompts)
        self.prompts += prompts
        return [self.answer(p.body) if callable(self.answer) else self.answer for p in prompts]


class Latest:
    """A store that recalls every line, the latest first."""

    def __init__(self):
        self.lines = []

    def add(self, session):
        self.lines += [u.line for u in session.utterances]

    def search(self, query):
        return self.lines[::-1]
