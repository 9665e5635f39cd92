"""What `ingest` and `mac learn` say about the files that they read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import minicolumn
from minicolumn_cli.output import counted, say
from minicolumn_cli.progress import Bar

_MOST_FILES = 3  # that get a line each
_MOST_LINES = 10  # that were skipped


@contextmanager
def committing(
    files: Sequence[str], noun: str = "row", on_first_commit: Callable[[], None] = lambda: None
) -> Iterator[Callable[[minicolumn.Progress], None]]:
    """Give a progress callback. If the block fails, its message says what was committed."""
    with Bar(f"{noun}s") as bar:

        def advance(progress: minicolumn.Progress) -> None:
            if not bar.done:
                on_first_commit()
            bar(progress)

        try:
            yield advance
        except BaseException as error:
            committed = f"This run committed {counted(sum(bar.done.values()), noun)}."
            if "-" in files:
                error.add_note(f"{committed} Standard input cannot resume, so send only the rest next time.")
            elif bar.done:
                error.add_note(f"{committed} The same command goes on from there.")
            raise


def say_ingested(results: Sequence["minicolumn.Ingested"], rejects: str | None, noun: str = "row") -> None:
    """Say what each file added, or all of them together where they are many."""
    for group in [results] if len(results) > _MOST_FILES else [[result] for result in results]:
        read = [result for result in group if not was_known(result)]
        if not read:
            say_known([result.source for result in group])
            continue
        outcome = f"added {counted(sum(result.rows for result in read), noun)}"
        if all(result.resumed for result in read):
            outcome += " after those of an earlier run"
        if rejected := sum(result.rejected for result in read):
            outcome += f"; wrote {counted(rejected, f'bad {noun}')} to {rejects}"
        if len(read) < len(group):
            outcome += f"; {counted(len(group) - len(read), 'file')} had been ingested already"
        say(f"{group[0].source if len(group) == 1 else counted(len(group), 'file')}: {outcome}.")
    _say_skipped(results)


def _say_skipped(results: Sequence["minicolumn.Ingested"]) -> None:
    shown = [(result.source, line) for result in results for line in result.skipped[:_MOST_LINES]][
        :_MOST_LINES
    ]
    for source, line in shown:
        say(f"Skipped line {line.line:,} of {source}, {line.reason}: {line.text!r:.60}")
    if others := sum(result.skipped_count for result in results) - len(shown):
        say(f"Skipped {counted(others, 'more such line')}.")


def say_known(paths: Sequence[str]) -> None:
    for subject in paths if len(paths) <= _MOST_FILES else [counted(len(paths), "file")]:
        say(f"{subject}: already ingested, so nothing was added.")


def was_known(result: "minicolumn.Ingested") -> bool:
    return result.resumed and not result.rows and not result.rejected
