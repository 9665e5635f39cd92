"""What `ingest`, `sync` and `mac learn` say about the rows that they read."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import click

import minicolumn
from minicolumn_cli.output import counted, say
from minicolumn_cli.progress import Bar
from minicolumn_cli.reports import listed

_MOST_NAMES = 60  # of one role and kind; --dry-run lists all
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
    skipped = ((result.source, line) for result in results for line in result.skipped)
    shown = list(islice(skipped, _MOST_LINES))
    for source, line in shown:
        say(f"Skipped line {line.line:,} of {source}, {line.reason}: {line.text!r:.60}")
    if others := sum(result.skipped_count for result in results) - len(shown):
        say(f"Skipped {counted(others, 'more such line')}.")


def say_known(paths: Sequence[str]) -> None:
    """Say that these files added nothing."""
    for subject in paths if len(paths) <= _MOST_FILES else [counted(len(paths), "file")]:
        say(f"{subject}: already ingested, so nothing was added.")


def was_known(result: "minicolumn.Ingested") -> bool:
    """Tell whether an earlier run had finished the file."""
    return result.resumed and not result.rows and not result.rejected


@contextmanager
def mirroring(db: "minicolumn.Database", index: "minicolumn.Vectors | minicolumn.Sets") -> Iterator[Bar]:
    """Give a progress callback, and afterwards describe the columns of an index that the block has created."""
    is_new = index.name not in db
    with Bar() as bar:
        try:
            yield bar
        except BaseException as error:
            if stored := bar.done.get("storing"):
                error.add_note(f"This run committed {counted(stored)}. The same command does the rest.")
            raise
    if is_new and index.name in db:
        say(describe_columns(index.columns))


def say_synced(
    result: "minicolumn.Synced", index: str, *, dry_run: bool = False, rejects: str | None = None
) -> None:
    """Say what `sync` or a mirror changed."""
    counts = f"{result.added:,} added, {result.updated:,} updated, {result.removed:,} removed"
    counts += f" and {result.unchanged:,} unchanged"
    if result.rejected:
        counts += f"; wrote {counted(result.rejected, 'bad row')} to {rejects}"
    holds = f"The index {index!r} holds {counted(result.rows + result.unchanged)}"
    say(f"{result.source}: {counts}. {'This was a dry run, so nothing was changed' if dry_run else holds}.")


def describe_columns(columns: Sequence["minicolumn.Column"]) -> str:
    """Give a line for each role and kind, with its columns."""
    groups = defaultdict(list)
    for column in columns:
        title = f"feature, {column.kind or 'empty so far'}" if column.role == "feature" else column.role
        groups[title].append(column.name)
    width = shutil.get_terminal_size().columns if sys.stderr.isatty() else 100
    indent = max([17, *(len(title) + 2 for title in groups)]) + 1
    return "\n".join(
        click.wrap_text(listed(names, _MOST_NAMES), width, f"{title}:".ljust(indent), " " * indent)
        for title, names in groups.items()
    )
