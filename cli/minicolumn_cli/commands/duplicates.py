"""The command that finds rows that are stored more than once."""

from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.matching import cut_offs, matching
from minicolumn_cli.output import Style, counted, say, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.option("--groups", is_flag=True, help="List each row with its group, in place of the pairs.")
@options.k(10, "Pair each row with at most N others.")
@matching
@cut_offs
@options.where
@options.answers
@options.on_cluster
def duplicates(
    db: "minicolumn.Database", name: str | None, groups: bool, style: Style, **keywords: Any
) -> None:
    """List the stored rows that are the same or nearly so.

    With no cut-off, rows pair if they are identical, or have far more equal features than this table's rows
    have by chance. Numbers have to be equal, unless --radius or --within allows a gap. Sets pair from a score
    of 0.8. A group is named by the id of its first row. What tune saved plays no part.

    \b
    Examples:
      minicolumn duplicates people.db --groups
      minicolumn duplicates people.db --min-votes 5 --within height=1
    """
    index = rows_index(db, name)
    with Bar() as bar:
        found = index.duplicates(progress=bar, **keywords)
    show_tables([found.groups() if groups else found.to_arrow()], style)
    say(f"Found {counted(len(found), 'pair')} in {counted(found.group_count, 'group')}.")
    if index.kind == "sets" or keywords.keys() & {"min_votes", "max_distance"}:
        return
    if found.min_votes is None:
        say(
            "Only identical rows stand out from chance. For rows that differ, use --min-votes or --max-distance."
        )
    else:
        say(f"Rows paired if they were identical or had {found.min_votes:g} votes. --min-votes changes that.")
