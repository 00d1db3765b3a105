"""The `longtalk` command. Imports wait until a command runs, so that --help is quick."""
# ruff: noqa: B008

import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from longtalk import terminal
from longtalk.dialogue import GAP_HOURS, one_line
from longtalk.errors import LongtalkError, LongtalkWarning

app = typer.Typer(
    help="Which part of a conversation's past helps a language model with the next reply?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@contextmanager
def _errors_as_one_line() -> Iterator[None]:
    try:
        yield
    except (LongtalkError, OSError) as error:
        typer.echo(f"Error: {one_line(str(error))}", err=True)
        raise typer.Exit(2) from error


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=LongtalkWarning):
        warnings.showwarning = lambda message, *_: typer.echo(f"Warning: {message}", err=True)
        yield


class _PairedCommand(TyperCommand):
    """Joins `-p KEY VALUE` into `-p KEY=VALUE`, as typer cannot repeat an option of two values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined, words = [], iter(args)
        for word in words:
            joined.append(word)
            if word in ("-p", "--parameter", "--sweep") and (key := next(words, None)) is not None:
                joined.append(key if "=" in key else "=".join([key, *islice(words, 1)]))
        return super().parse_args(ctx, joined)


def _option(metavar: str, help: str, default: object = None) -> Any:
    return Option(default, metavar=metavar, help=help)


def _by_key(option: str, pairs: list[str] | None) -> dict[str, str]:
    found = {}
    for pair in pairs or []:
        key, given, found[key] = pair.partition("=")
        if not given:
            raise LongtalkError(f"{option} {key} needs a value, as in {key}=VALUE.")
    return found


@app.command(cls=_PairedCommand)
def run(
    notebooks: list[str] = Argument(None, help="By number, name or path; else 00 to 06 and 15."),
    everything: bool = Option(False, "--all", help="Also those that a default run leaves out."),
    profile: str = _option("NAME|FILE", "quick, reference, paper or a YAML file.", "quick"),
    data: str | None = _option("NAME|PATH", "The corpus. LoCoMo if not given."),
    model: str | None = _option("ID", "A Hugging Face causal model, or its folder."),
    pairs: list[str] = Option(
        None, "-p", "--parameter", metavar="KEY VALUE", help="Set a parameter. May be repeated."
    ),
    out: Path | None = _option("DIR", "Where figures/ and runs/ go."),
    workers: int | None = _option("N", "Score and generate in N processes, a GPU each if any."),
    scheduler: str | None = _option("ADDRESS", "Score and generate on this Dask cluster."),
    sweep: list[str] | None = _option(
        "KEY VALUES", "Run once for each value, as in --sweep seed '[0, 1]', into separate folders."
    ),
    rank: list[str] | None = _option(
        "STORE", "Put a store, such as mine.py:MyStore, on the reference leaderboard."
    ),
) -> None:
    """Run notebooks, and gather their figures and tables in one report."""
    from longtalk import runner
    from longtalk.analysis.leaderboard import Rivals
    from longtalk.records.folders import Folders

    with _errors_as_one_line():
        typed, swept = _by_key("-p", pairs), _by_key("--sweep", sweep)
        typed |= {k: text for k, text in (("data", data), ("model", model)) if text is not None}
        if twice := sorted(typed.keys() & swept.keys()):
            raise LongtalkError(f"{twice[0]} is both set and swept. Give it only once.")
        chosen, settings = runner.choose(notebooks or [], everything), runner.load_profile(profile)
        if rank:
            unused = sorted({"systems", "replay", "published", "n_replies"} & {*typed, *swept})
            if notebooks or everything or profile != "quick" or unused:
                raise LongtalkError(
                    f"--rank takes no {' or '.join(unused or ['notebook', 'profile'])}."
                )
            typed = {"rivals": "reference", "systems": json.dumps(rank, ensure_ascii=False)} | typed
            chosen = runner.choose(["leaderboard"])
            settings = runner.Profile(Path("ranked"), {"all": Rivals(typed["rivals"]).settings})
        runs, failed = [], []
        for name, values in runner.sweep(settings.path.stem, swept).items():
            folders = Folders(out, name)
            runs.append((runner.plan(chosen, settings, typed | values, folders), folders))
        with runner.on_cluster(workers, scheduler):
            for jobs, folders in runs:
                failed += runner.run_jobs(jobs, folders)
    if swept:
        typer.echo("Notebook 17, with the same --profile and --out, draws these side by side.")
    raise typer.Exit(1 if failed else 0)


app.command()(terminal.chat)


@app.command()
def convert(
    file: str = Argument(metavar="FILE", help="A file, folder, ZIP or corpus."),
    format: str | None = _option("NAME", "Recognised by content if not given."),
    column: list[str] | None = _option(
        "NAME=HEADING", "As in speaker=Who. With no heading, it is not read. May be repeated."
    ),
    gap: float = _option("HOURS", "The pause that starts a session, if none is given.", GAP_HOURS),
    date_order: str | None = _option("dmy|mdy|ymd", "For dates such as 01/02/2024."),
    encoding: str | None = _option("NAME", "Any but UTF-8 and UTF-16 is otherwise guessed."),
    list_chats: bool = Option(False, "--list", help="List an export's chats, not their messages."),
    chat: list[str] | None = _option("ID|TITLE|pairs|groups", "Only this chat. May be repeated."),
    join_bursts: bool = Option(False, "--join-bursts", help="Join what someone sends in a row."),
) -> None:
    """Print any supported input as JSON Lines: an utterance a line, ready for `run --data`."""
    from longtalk import corpora

    with _errors_as_one_line(), _warnings_as_lines():
        columns = _by_key("--column", column)
        reading: dict[str, Any] = {"date_order": date_order, "encoding": encoding}
        if list_chats:
            table = corpora.list_chats(file, format, **reading)
            lines = iter([table.to_csv(sep="\t", index=False, lineterminator="\n")])
        else:
            reading |= {"columns": columns, "gap": gap, "join_bursts": join_bursts}
            lines = corpora.to_json_lines(corpora.load(file, format, chats=chat or None, **reading))
        try:
            sys.stdout.buffer.writelines(line.encode(errors="backslashreplace") for line in lines)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has enough. Python would flush once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@app.command()
def check(
    model: str | None = _option("ID", "A causal model, or its folder. SmolLM2-135M if not given."),
    shape: str | None = _option("135M|1B|8B", "Random weights in its place. Needs no network."),
    device: str | None = _option("NAME", "The best at hand if not given."),
    dtype: str | None = _option("NAME", "float32 if not given."),
    skip: list[str] | None = _option("TRIAL", "Leave it out. May be repeated."),
    out: Path | None = _option("FILE", "Also write the figures there, as JSON."),
) -> None:
    """Try a model on this device before a long job. Needs no corpus, and exits 1 on a failure."""
    from longtalk.files import replace_text
    from longtalk.lm.check import check as run_check

    with _errors_as_one_line():
        if out and out.is_dir():
            raise LongtalkError(f"--out takes a file, but {out} is a folder.")
        record = run_check(
            model, shape=shape, device=device, dtype=dtype, skip=skip or (), say=typer.echo
        )
        if out:
            replace_text(out, json.dumps(record, indent=1) + "\n")
    raise typer.Exit(0 if record["passed"] else 1)


@app.command()
def init(folder: Path = Argument(metavar="DIR")) -> None:
    """Copy the notebooks and profiles into a folder, to change them there."""
    from longtalk import runner

    with _errors_as_one_line():
        copied, kept = runner.copy_bundled(folder)
    for path in kept:
        typer.echo(f"Left as it is: {path}")
    typer.echo(f"Copied {len(copied)} files to {folder}")
