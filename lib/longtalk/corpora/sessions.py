"""From the messages of tables, logs and exports to episodes, in order and without copies."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from longtalk.corpora.reading import Repairs
from longtalk.dialogue import Episode, Session, Utterance
from longtalk.errors import LongtalkError

SHORTEST_COPY = 200  # characters; two pairs may well say the same shorter thing by chance
_PASSAGE = 40  # characters; a stock phrase is shorter
_NUMBERED = re.compile(r"(\D*)(\d{1,18}|\d{4}-\d\d-\d\d)(\D*)")
# A spreadsheet takes a text such as "- sure" for a formula, and saves the result.
_CELL_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!"}
# UTF-8 that was opened as cp1252 or Latin-1 and saved again: an accent, a quote, an emoji, kana.
_GARBLED = re.compile("Ã[\xa0-\xbf]|â[€\x80]|ð[Ÿ\x9f]|ã[\x81-\x83]")
# What an app writes in place of a message is so predictable that it would swamp a mean PI.
_SENTENCES = """
    <media omitted>|<medien ausgeschlossen>|<multimedia omitido>|<médias omis>|<mídia oculta>
    <arquivo de mídia oculto>|<media omessi>|<media omesso>|<media weggelaten>|<без медиафайлов>
    <media tidak disertakan>|<medya dahil edilmedi>|bild weggelassen|imagem ocultada|imagen omitida
    immagine omessa|[deleted]|[removed]
    this message was deleted|you deleted this message|message deleted
    diese nachricht wurde gelöscht|du hast diese nachricht gelöscht
    se eliminó este mensaje|eliminaste este mensaje|este mensaje fue eliminado
    ce message a été supprimé|vous avez supprimé ce message
    mensagem apagada|esta mensagem foi apagada|você apagou esta mensagem
    questo messaggio è stato eliminato|hai eliminato questo messaggio
    dit bericht is verwijderd|je hebt dit bericht verwijderd|u hebt dit bericht verwijderd
    pesan ini telah dihapus|pesan ini dihapus|anda menghapus pesan ini
    bu mesaj silindi|bu mesajı sildiniz|ta wiadomość została usunięta
    сообщение удалено|данное сообщение удалено|вы удалили это сообщение|вы удалили данное сообщение
    تم حذف هذه الرسالة|لقد حذفت هذه الرسالة|यह संदेश मिटाया गया|आपने यह संदेश मिटाया
    此消息已删除|このメッセージは削除されました|이 메시지는 삭제되었습니다
    このメッセージを削除しました|הודעה זו נמחקה|ההודעה נמחקה|מחקת הודעה זו|أنت حذفت هذه الرسالة
    यह मैसेज डिलीट कर दिया गया है|आपने यह मैसेज डिलीट किया|ข้อความนี้ถูกลบแล้ว|คุณได้ลบข้อความนี้
    це повідомлення було видалено|ви видалили це повідомлення|tato zpráva byla smazána
    tuto zprávu jste smazal/a|tin nhắn này đã bị xóa|bạn đã xoá tin nhắn này
    appel vocal manqué|appel vidéo manqué|llamada perdida|videollamada perdida|chiamata persa
    missed voice call|missed video call|verpasster sprachanruf|verpasster videoanruf
    ubicación en tiempo real compartida|live location shared|live-standort wird geteilt
    waiting for this message|waiting for this message. this may take a while
"""
_PLACEHOLDERS = frozenset(re.split(r"\||\n *", _SENTENCES.strip()))
_MEDIA = re.compile(
    r"<?(image|video|video note|audio|sticker|gif|document|contact card) omitted>?"
    r"|< ?attached: [^<>]+>|\S+\.\w{2,4} \(file attached\)"
)


class Message(NamedTuple):
    """An utterance as its file gives it."""

    speaker: str
    text: str
    time: datetime = datetime.min
    """The earliest of all where it is unknown."""
    caption: str = ""
    id: str = ""
    """The user's own id for the utterance."""
    person: str = ""
    """The service's id for the speaker, whose name may change or be someone else's too."""
    key: str = ""
    """The service's id for the message, whose wording may change."""
    edited: datetime = datetime.min


class RawSession(NamedTuple):
    """A session before it is ordered and numbered. `label` is what the file calls it."""

    where: str
    episode: str
    label: str
    date: datetime | None
    messages: Sequence[Message]


@lru_cache(maxsize=100_000)  # episodes then share the strings
def utterance_id(session: int, position: int) -> str:
    """For an utterance that brings none. Both count from 1."""
    return f"D{session}:{position}"


def to_session(
    number: int, said: Iterable[tuple[str, str]], date: datetime | None = None
) -> Session:
    """The session of these speakers and texts, whose utterances bring no ids."""
    utterances = (
        Utterance(utterance_id(number, n), who, text.strip())
        for n, (who, text) in enumerate(said, 1)
    )
    return Session(number, tuple(utterances), date)


def is_placeholder(text: str) -> bool:
    if len(text) > 100:
        return False
    plain = text.strip("\u200e\u200f .。").lower()
    return plain in _PLACEHOLDERS or bool(_MEDIA.fullmatch(plain))


def split_at_pauses(messages: list[Message], hours: float) -> Iterator[list[Message]]:
    """The runs of messages between pauses of that many hours."""
    start = 0
    for end, (before, after) in enumerate(pairwise(messages), 1):
        if (after.time - before.time).total_seconds() >= hours * 3600:
            yield messages[start:end]
            start = end
    yield messages[start:]


def without_repeats(parts: Iterable[Iterable[Message]]) -> list[list[Message]]:
    """Each part's messages that no earlier part holds, in their latest wording.

    A message is known by its key, or by its person, time and text. One part may well hold "ok"
    twice in a minute, so the second of those is a copy only of another part's second.
    """
    kept, places = [], dict[Hashable, tuple[list[Message], int]]()
    for part in parts:
        kept.append(new := list[Message]())
        occurrences = Counter[Hashable]()
        for message in part:
            said = message.person or message.speaker, message.time, message.text, message.caption
            occurrences[said] += 1
            content = said, occurrences[said]
            key = (message.person, message.key) if message.key else content
            holder, index = place = places.get(key) or places.get(content) or (new, len(new))
            if index == len(holder):
                new.append(message)
            elif message.edited > holder[index].edited:
                holder[index] = message
            places[key] = places[content] = place
    return kept


def find_copies(talks: Sequence[Sequence[Message | Utterance]]) -> set[int]:
    """The places of the talks that repeat an earlier one, or only begin a longer one."""
    by_opening, copies = defaultdict[str, list[int]](list), set()
    for place, talk in enumerate(talks):
        by_opening[wording(talk[0]) if talk else ""].append(place)
    for places in (places for places in by_opening.values() if len(places) > 1):
        # Sorted so, a talk stands straight before the one that it begins or repeats.
        worded = sorted((tuple(map(wording, talks[place])), -place) for place in places)
        copies |= {-place for (a, place), (b, _) in pairwise(worded) if b[: len(a)] == a}
    return copies


def wording(said: Message | Utterance) -> str:
    """Without case, spacing and the shape of apostrophes, since editors change them."""
    return " ".join((said.text + said.caption).casefold().replace("’", "'").split())


def _copied(messages: Sequence[Message], earlier: set[int]) -> int:
    """How many messages to drop from a session's start: none, unless it is mostly a copy.

    A message is old if its passage is in `earlier`, to which this session's are then added. Its
    passage is its wording, and for a short one also enough of what follows to be no stock phrase.
    """
    wordings = [wording(message) + "\n" for message in messages]
    whole, bounds = "".join(wordings), pairwise(accumulate(map(len, wordings), initial=0))
    passages = [whole[start : max(end, start + _PASSAGE)] for start, end in bounds]
    old = [n for n, text in enumerate(passages) if len(text) >= _PASSAGE and hash(text) in earlier]
    copied = 0
    if _are_most_of([messages[n] for n in old], messages):
        # What was said after the copied part stays, unless it is a last message that was edited.
        new = (n for n in range(old[-1] + 1, len(messages) - 1) if hash(wordings[n]) not in earlier)
        copied = next(new, len(messages))
    earlier.update(map(hash, passages + wordings))
    return copied


def _are_most_of(some: Sequence[Message], messages: Sequence[Message]) -> bool:
    """Of the text as a whole, and of each side's, since a bot may well repeat its own lines."""
    if is_greeting(some):
        return False
    part, whole = Counter[str](), Counter[str]()
    for lengths, said in ((part, some), (whole, messages)):
        for message in said:
            lengths[message.speaker] += len(message.text)
    sides = sum(2 * part[speaker] > length for speaker, length in whole.items())
    return 2 * part.total() > max(whole.total(), SHORTEST_COPY) and sides >= min(2, len(whole))


def is_greeting(said: Sequence[Message | Utterance]) -> bool:
    """Whether so little is said that people may well say just the same again."""
    return len(said) < 2 or (len(said) == 2 and len(said[0].text) <= 20)


def connected_groups(marks: Sequence[Sequence[Hashable]]) -> Iterator[list[int]]:
    """The places of the things that shared marks connect, group by group.

    Each group is in breadth-first order, so that any beginning of it hangs together.
    """
    holders, seen = defaultdict[Hashable, list[int]](list), set[int]()
    for place, own in enumerate(marks):
        for mark in own:
            holders[mark].append(place)
    for first in (place for place in range(len(marks)) if place not in seen):
        seen.add(first)
        group = [first]
        for place in group:  # which grows meanwhile
            near = (other for mark in marks[place] for other in holders.pop(mark, ()))
            new = [other for other in dict.fromkeys(near) if other not in seen]
            seen.update(new)
            group += new
        yield group


def with_unique_ids(episodes: Iterable[Episode]) -> list[Episode]:
    """The second episode with an id gets "-2" after it, and so on."""
    counts, found = Counter[str](), []
    for e in episodes:
        counts[e.id] += 1
        found.append(e if counts[e.id] == 1 else replace(e, id=f"{e.id}-{counts[e.id]}"))
    return found


def join(parts: Iterable[RawSession], repairs: Repairs) -> list[Episode]:
    """The episodes that the sessions of tables or logs make up, each said once."""
    by_episode = defaultdict[str, list[RawSession]](list)
    for part in parts:
        by_episode[part.episode].append(part)
    episodes, spellings = list[Episode](), dict[str, str]()
    for name, listed in by_episode.items():
        if spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name) != name:
            repairs.note("episodes named like another but for case or width, kept apart", name)
        episode = to_episode(name, _said_once(_in_order(listed, repairs), repairs), repairs)
        episodes += [episode] if episode.sessions else []
    # A copy would lend an episode its own past as a stranger's, and cross a split.
    for place in sorted(find_copies([episode.utterances for episode in episodes]), reverse=True):
        if sum(len(u.text) for u in episodes[place].utterances) >= SHORTEST_COPY:
            copy = episodes.pop(place)
            repairs.note("episodes that repeat or only begin another, dropped", copy.id)
    return episodes


def _in_order(listed: list[RawSession], repairs: Repairs) -> list[RawSession]:
    """By number where the labels count, as S1, S2; else by time; else by number; else as listed."""
    keys: list[Any] = list(range(len(listed)))
    matches = [match for s in listed if (match := _NUMBERED.fullmatch(s.label))]
    counting = False
    if len(matches) == len(listed) and len({(m[1].lower(), m[3]) for m in matches}) == 1:
        keys = [int(match[2].replace("-", "")) for match in matches]
        counting = max(keys) <= len(keys)
    if not counting and all(session.date for session in listed):
        keys = [(session.date, key) for session, key in zip(listed, keys, strict=True)]
    if keys != sorted(keys):
        repairs.note("episodes whose sessions are sorted by number or time", listed[0].episode)
    odd = [session for session in listed if not session.label.isdigit()]
    for session in odd if 2 * len(odd) <= len(listed) else ():
        repairs.note("sessions without a number among numbered ones, kept apart", session.where)
    return [listed[n] for n in sorted(range(len(keys)), key=keys.__getitem__)]


def _said_once(sessions: list[RawSession], repairs: Repairs) -> list[RawSession]:
    """A copy under a label of its own stays as an empty session, so that later ids do not shift."""
    copies, labels = find_copies([s.messages for s in sessions]), dict[str, RawSession]()
    for place, session in enumerate(sessions):
        if place in copies and not is_greeting(session.messages):
            repairs.note("sessions that repeat or only begin another, dropped", session.where)
            sessions[place] = session._replace(messages=())
        elif session.label and labels.setdefault(session.label, session) is not session:
            raise LongtalkError(
                f"{session.where}: session {session.label!r} of episode {session.episode!r} is "
                f"also at {labels[session.label].where}. Give each its own episode or session."
            )
    return [session for session in sessions if session.messages or session.label not in labels]


def to_episode(name: str, ordered: Sequence[RawSession], repairs: Repairs) -> Episode:
    """The sessions as one episode, without placeholders or copies. No past holds later text."""
    ids = [message.id for session in ordered for message in session.messages]
    own_ids = all(ids) and len(set(ids)) == len(ids)
    if any(ids) and not own_ids:
        repairs.note("episodes whose utterance ids repeat or are missing, numbered anew", name)
    sessions, times = list[Session](), list[list[datetime]]()
    passages = set[int]()
    for number, session in enumerate(ordered, 1):
        # Placeholders count in the ids, as they do for someone who cites a row as evidence.
        rows = enumerate(session.messages, 1)
        typed = [(n, m) for n, m in rows if m.caption or not is_placeholder(m.text)]
        dropped = len(session.messages) - len(typed)
        repairs.note("placeholders for media and deleted messages, dropped", times=dropped)
        if copied := _copied([m for _, m in typed], passages):
            what = "messages of sessions that mostly repeat earlier ones, dropped"
            repairs.note(what, session.where, times=copied)
            del typed[:copied]
        said = tuple(
            Utterance(m.id if own_ids else utterance_id(number, n), m.speaker, m.text, m.caption)
            for n, m in typed
        )
        if said:
            sessions.append(Session(len(sessions) + 1, said, session.date))
            times.append([m.time for _, m in typed])
    if len(sessions) == 1:
        repairs.note("episodes of one session, which have no reply with a past", name)
    pieces = _disentangled(sessions, times)
    cuts = len(pieces) - len(sessions)
    repairs.note("sessions that go on after another began, cut there", times=cuts)
    texts = [message.text for session in ordered for message in session.messages]
    lost = sum(text in _CELL_ERRORS for text in texts)
    repairs.note("utterances lost to a spreadsheet's error, kept", name, times=lost)
    whole = "".join(texts)
    if any(letter in whole for letter in "Ãâðã") and _GARBLED.search(whole):
        repairs.note("episodes with text that was saved in the wrong encoding, kept", name)
    return Episode(name, tuple(pieces))


def _disentangled(sessions: list[Session], times: list[list[datetime]]) -> list[Session]:
    """Each session cut wherever another has its turn, and the pieces in time order."""
    dates = [session.date for session in sessions if session.date]
    if len(dates) < len(sessions) or dates != sorted(dates):
        return sessions  # The user's numbers go against the times.
    if all(max(own) <= following for own, following in zip(times, dates[1:], strict=False)):
        return sessions
    timeline, pieces = [], list[Session]()
    for session, own, now in zip(sessions, times, dates, strict=True):
        for utterance, time in zip(session.utterances, own, strict=True):
            now = max(now, time)  # A clock that steps back must not reorder a session.
            timeline.append((now, session.number, utterance))
    for _, run in groupby(sorted(timeline, key=itemgetter(0)), key=itemgetter(1)):
        moments, _, said = zip(*run, strict=True)
        pieces.append(Session(len(pieces) + 1, said, moments[0]))
    return pieces
