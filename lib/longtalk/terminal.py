"""`longtalk chat`. Imports wait until it runs, so that --help is quick."""

import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Exit, Option

from longtalk.errors import LongtalkError, unknown

if TYPE_CHECKING:
    from longtalk.memory.chat import Chat

MODEL, SETTINGS = "HuggingFaceTB/SmolLM2-135M-Instruct", {"k": 3, "max_context": 6}
"""For a system that has no model of its own."""
_HELP = """/end ends the session, which puts it into the memory. /quit or Ctrl-D also leaves.
/recalled shows what the last reply was shown. /again asks for a reply that failed.
/memory [WORDS] lists the memory. /forget ID takes an entry out of it for good."""
# What a terminal would obey: control characters, and the marks that turn text around.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def chat(
    system: Annotated[
        str | None, Argument(help="A trained system's folder, or a condition. By default hybrid.")
    ] = None,
    keep: Annotated[Path | None, Option(help="Keep the chat in this folder, or resume it.")] = None,
    model: Annotated[str | None, Option(help="The chat model that replies.")] = None,
    served: Annotated[bool, Option("--served", help="The model is at OPENAI_BASE_URL.")] = False,
    data: Annotated[str | None, Option(help="Go on from this file's one conversation.")] = None,
    me: Annotated[str | None, Option(help="Your name.")] = None,
    partner: Annotated[str | None, Option(help="The name of the one who replies.")] = None,
) -> None:
    """Talk with a system that remembers you from one session to the next."""
    with suppress(ImportError):  # Windows has none, and its console edits lines itself.
        import readline  # noqa: F401
    import longtalk as lt
    from longtalk.core.resolving import SYSTEM_FILE, locate
    from longtalk.memory.kept import holds_a_chat

    warnings.showwarning = lambda message, *_: _show(f"Warning: {message}", error=True)
    # `say` refuses a line with such bytes, and the talk goes on.
    cast(TextIOWrapper, sys.stdin).reconfigure(errors="surrogateescape")
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    try:
        if served and not model:
            raise LongtalkError("--served needs --model, the server's name for the model.")
        given: dict[str, Any] = {"lm": lt.lm.chat_model(model, served)} if model else {}
        if keep and holds_a_chat(keep):
            talk = lt.Chat.load(keep, system, **given)
        else:
            locate(system := system or "hybrid")  # A wrong name is refused before any download.
            if not Path(system, SYSTEM_FILE).expanduser().is_file():
                given = SETTINGS | (given or {"lm": lt.lm.chat_model(MODEL)})
            past = lt.load(data) if data else []
            if data and (len(past) != 1 or not me):
                raise LongtalkError(
                    "--data needs a file of one conversation, and your name as --me."
                )
            talk = lt.Chat(
                system, past[0] if past else [me or "User", partner or "Partner"], **given
            )
        with closing(talk):
            talk.speakers = _in_order(talk.speakers, me, partner)
            if keep:
                talk.save(keep)
            talk.warm_up()
            _converse(talk, keep)
    except (LongtalkError, OSError) as error:
        _show(f"Error: {error}", error=True)
        raise Exit(2) from error


def _in_order(speakers: tuple[str, ...], me: str | None, partner: str | None) -> tuple[str, ...]:
    """The user first, and then the one who replies."""
    if strange := {me, partner} - {None, *speakers}:
        raise unknown("speaker", strange.pop(), speakers)
    me = me or next(name for name in (*speakers, "") if name != partner)
    if len(ordered := tuple(dict.fromkeys(filter(None, [me, partner, *speakers])))) < 2:
        raise LongtalkError("A chat needs two speakers with different names.")
    return ordered


def _converse(talk: "Chat", keep: Path | None) -> None:
    me, partner = talk.speakers[:2]
    kept = f"It is kept in {keep}." if keep else "It is not kept without --keep FOLDER."
    opening = f"Session {talk.number} with {talk.name}. {kept}"
    _show(opening, *_HELP.splitlines(), *(u.line for u in talk.context))
    while True:
        try:
            line = input(f"{_printable(me)}: ")
        except EOFError:
            line = "/quit"
        try:
            match line.split() if line.startswith("/") else None:
                case None:
                    talk.say(me, line)
                    _reply(talk, partner)
                case ["/again"]:
                    _reply(talk, partner)
                case ["/end"]:
                    _end_session(talk)
                    _show(f"Session {talk.number} begins. In memory: {len(talk.entries())}.")
                case ["/quit"]:
                    break
                case ["/recalled"]:
                    sessions = next(reversed(talk.recalled_from.values()), ())
                    texts = next(reversed(talk.recalled.values()), ())
                    _list(talk, zip(sessions, texts, strict=True), "Nothing was recalled.")
                case ["/memory", *words]:
                    wanted = " ".join(words).casefold()
                    entries = [e for e in talk.entries() if wanted in e.text.casefold()]
                    listed = [(e.session, f"{e.id}  {e.text}") for e in entries]
                    _list(talk, listed, "No entry. A session enters the memory at /end.")
                case ["/forget", id]:
                    _show("Forgotten, with these lines:", *(u.line for u in talk.forget(id)))
                case _:
                    _show(*_HELP.splitlines())
        except LongtalkError as error:
            _show(f"Error: {error}", error=True)
    if keep:
        _end_session(talk)


def _end_session(talk: "Chat") -> None:
    try:
        talk.end_session()
    except Exception as error:  # Whatever a model or a store raises, no line is lost.
        raise LongtalkError(f"{error} The session stays open, with all its lines.") from error


def _reply(talk: "Chat", partner: str) -> None:
    _show(f"{partner}: ", end="")
    try:
        talk.reply(partner, on_text=lambda piece: _show(piece, end=""))
    except Exception as error:  # Whatever a model or a store raises, the talk can go on.
        raise LongtalkError(f"{error} Your line is kept, and /again asks again.") from error
    finally:
        print()


def _list(talk: "Chat", texts: Iterable[tuple[Any, str]], if_none: str) -> None:
    """Each text after the number and the date of its session, where those are known."""
    dates = {s.number: f", {s.date:%Y-%m-%d}" for s in talk.sessions if s.date}
    _show(*[f"[session {n or '?'}{dates.get(n, '')}] {text}" for n, text in texts] or [if_none])


def _show(*lines: str, end: str = "\n", error: bool = False) -> None:
    for line in lines:
        print(_printable(line), end=end, file=sys.stderr if error else sys.stdout, flush=True)


def _printable(text: str) -> str:
    return _CONTROLS.sub(" ", text)
