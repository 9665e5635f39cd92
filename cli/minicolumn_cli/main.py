"""The program: its commands, and what it sets up before one runs."""

import click

from minicolumn_cli import startup
from minicolumn_cli.running import Program

_TASKS = {
    "Store rows": ["ingest", "sync", "delete"],
    "Ask": ["query", "classify", "predict", "explain", "get"],
    "Check and improve the answers": ["evaluate", "tune", "defaults", "link", "unlink"],
    "Clean a table": ["fill", "outliers", "duplicates"],
    "Learn sequences": ["mac"],
    "Look after a database": ["info", "export", "check", "compact", "drop", "capacity"],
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
