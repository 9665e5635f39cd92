"""Arguments and flags that several commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import minicolumn
from minicolumn import hide_passwords
from minicolumn_cli.output import Into

if TYPE_CHECKING:
    from distributed import Client

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

File = click.Path(allow_dash=True, readable=False)  # for shell completion; the engine reports what is missing

DATABASE = "Flags for the database"
SECTIONS: dict[click.Parameter, str] = {}  # where help lists each flag of a shared group
READING = [field.name for field in fields(minicolumn.ReadOptions)]


class Keyword(click.Option):
    """A flag that stands for the engine's keyword of the same name.

    A command gets it only if it is given, and hands it on. So the engine's default applies, and the engine
    refuses what does not suit the kind of index.
    """


keyword = partial(click.option, cls=Keyword)


def flags(*decorators: Decorator, section: str | None = None) -> Decorator:
    """Give one decorator that adds several flags. Help lists them under the title `section`, if there is one."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
            if section is not None:
                SECTIONS[vars(command)["__click_params__"][-1]] = section
        return command

    return decorate


def given(*names: str) -> list[str]:
    """Give those of the named flags that are on the command line, as they are spelled there."""
    context = click.get_current_context()
    return [
        "/".join(flag.opts + flag.secondary_opts)
        for flag in context.command.params
        if flag.name in names and context.get_parameter_source(flag.name) is ParameterSource.COMMANDLINE
    ]


def refuse(*names: str, reason: str) -> None:
    """Refuse flags that would do nothing. `reason` ends the sentence that says so."""
    if unused := given(*names):
        raise click.UsageError(f"{' and '.join(unused)} would have no effect {reason}.")


def require_one(choices: str, first: bool, second: bool) -> None:
    """Refuse both of two alternatives, and neither."""
    if first == second:
        raise click.UsageError(f"Give either {choices}.")


def refuse_reading_without(file: object) -> None:
    """Refuse the flags for reading if there is no file."""
    if file is None:
        refuse(*READING, "items", reason="with no file to read")


def database(command: Command) -> Command:
    """Add DB and its flags. The command gets `db`, open, and the index's `name` or None."""

    @wraps(command)
    def run(
        address: str, memory: str | None, threads: int | None, lock_timeout: float | None, **others: Any
    ) -> None:
        with minicolumn.connect(address, memory=memory, threads=threads, lock_timeout=lock_timeout) as db:
            command(db=db, **others)

    return flags(
        click.argument("address", metavar="DB", type=File),
        click.option(
            "--index",
            "name",
            metavar="NAME",
            callback=_without_password,
            help='Use this index. Default: the one called "default", or else the only one.',
        ),
        click.option(
            "--memory",
            metavar="SIZE",
            envvar="MINICOLUMN_MEMORY",
            help="Hold at most this much of the stored rows in memory. Default: 4GB.",
        ),
        click.option(
            "--threads",
            type=click.IntRange(1),
            metavar="N",
            help="Use N threads. Default: one for each core.",
        ),
        click.option(
            "--lock-timeout",
            type=float,
            metavar="SECONDS",
            help="Wait at most this long for another writer. Default: no limit.",
        ),
        section=DATABASE,
    )(run)


def _without_password(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name and hide_passwords(name) != name:
        named = "a table" if parameter.name == "into" else "an index"
        raise click.BadParameter(f"It takes the name of {named}. The database's URL goes in the place of DB.")
    return name


def cluster(address: str | None) -> AbstractContextManager["Client | None"]:
    """Give the client for --scheduler, or None without it."""
    return nullcontext() if address is None else minicolumn.cluster_client(address)


def on_cluster(command: Command) -> Command:
    """Add --scheduler. The command gets `client`, which is connected while it runs, or None."""

    @wraps(command)
    def run(client: str | None, **others: Any) -> None:
        with cluster(client) as workers:
            command(client=workers, **others)

    return scheduler(run)


def k(default: int, meaning: str) -> Decorator:
    """Add -k, the number of best rows."""
    return click.option(
        "-k", type=click.IntRange(1), default=default, metavar="N", help=f"{meaning} Default: {default}."
    )


def _conditions(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> tuple[str, ...]:
    # A shell variable that is not set must not come to mean all rows.
    if not all(map(str.strip, texts)):
        raise click.BadParameter("The condition is empty.")
    return texts


scheduler = click.option(
    "--scheduler", "client", metavar="ADDRESS", help="Run on the workers of this Dask cluster."
)
where = keyword(
    "--where",
    multiple=True,
    metavar="COND",
    callback=_conditions,
    help="Use only the stored rows that meet an SQL condition, such as \"age > 40 and city in ('Oslo', 'Rome')\".",
)
level = keyword(
    "--level",
    type=click.IntRange(1),
    metavar="N",
    help="Answer with labels (1), with their parents (2), and so on. Default: 1.",
)
force = click.option("--force", is_flag=True, help="Go on even if most of the index's rows would be removed.")
group = keyword("--group", metavar="COL", help="Hold out all rows with the same COL, such as a subject.")
split_by = keyword(
    "--split-by", metavar="COL", help="Test the latest quarter of the rows by COL against the earlier ones."
)
output_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"]),
    help="Print records in this format. Default: a table on a terminal, and CSV in a pipe.",
)


def answers(command: Command) -> Command:
    """Add --format, and --into with --replace. The command gets `style`, which `show_tables` takes."""

    @wraps(command)
    def run(
        db: "minicolumn.Database",
        name: str | None,
        style: str | None,
        into: str | None,
        replace: bool,
        **others: Any,
    ) -> None:
        if into is None:
            refuse("replace", reason="without --into")
        else:
            refuse("style", reason="with --into, which prints no records")
            db.check_table(into, replace=replace)
        command(db=db, name=name, style=style if into is None else Into(db, name, into, replace), **others)

    return flags(
        output_format,
        click.option(
            "--into",
            metavar="TABLE",
            callback=_without_password,
            help="Write the records to a new table in DB, and do not print them.",
        ),
        click.option("--replace", is_flag=True, help="Let --into replace a table that exists."),
        section="Flags for the output",
    )(run)


roles = flags(
    keyword(
        "--label",
        metavar="COL",
        help='Take the classes from this column. Give its name, its number from 1, or "last".',
    ),
    keyword(
        "--target", metavar="COL", help="Take the numbers to predict from this column, in place of a label."
    ),
    keyword(
        "--keep", multiple=True, metavar="COL", help="Store and return this column, but do not compare it."
    ),
    keyword("--ignore", multiple=True, metavar="COL", help="Leave this column out."),
    keyword(
        "--text",
        multiple=True,
        metavar="COL",
        help="Compare this column as text, even if it looks like numbers.",
    ),
    click.option("--sets", is_flag=True, help="Store each row as a set of numbers or tokens, of any length."),
    keyword(
        "--items",
        metavar="COL",
        help="For sets: the column that holds lists, or single items that --id groups.",
    ),
)
