"""The program: its commands, and what it sets up before one runs."""

import click

from minicolumn_cli import startup
from minicolumn_cli.commands.capacity import capacity
from minicolumn_cli.commands.check import check
from minicolumn_cli.commands.classify import classify
from minicolumn_cli.commands.compact import compact
from minicolumn_cli.commands.defaults import defaults
from minicolumn_cli.commands.delete import delete, drop
from minicolumn_cli.commands.duplicates import duplicates
from minicolumn_cli.commands.evaluate import evaluate
from minicolumn_cli.commands.explain import explain
from minicolumn_cli.commands.export import export, get
from minicolumn_cli.commands.fill import fill
from minicolumn_cli.commands.info import info
from minicolumn_cli.commands.ingest import ingest
from minicolumn_cli.commands.link import link, unlink
from minicolumn_cli.commands.mac import mac
from minicolumn_cli.commands.outliers import outliers
from minicolumn_cli.commands.predict import predict
from minicolumn_cli.commands.query import query
from minicolumn_cli.commands.sync import sync
from minicolumn_cli.commands.tune import tune
from minicolumn_cli.running import Program

_TASKS = {
    "Store rows": [ingest, sync, delete],
    "Ask": [query, classify, predict, explain, get],
    "Check and improve the answers": [evaluate, tune, defaults, link, unlink],
    "Clean a table": [fill, outliers, duplicates],
    "Learn sequences": [mac],
    "Look after a database": [info, export, check, compact, drop, capacity],
}


@click.group(
    cls=Program,
    tasks=_TASKS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="minicolumn")
def cli() -> None:
    """Store rows in a SQL database, and ask which of them resemble a new one, what it is, and why.

    Each command takes the database as DB: a SQLite file, or a URL such as postgresql://user@host/name.

    \b
    Example:
      minicolumn ingest forest.db train.csv --label Cover_Type
      minicolumn query forest.db Elevation=3000 Slope=12
      minicolumn classify forest.db test.csv
    """


def main() -> None:
    with startup.own_process():
        cli(prog_name="minicolumn")
