"""The command group, and how a failure reaches the user."""

import gc
import logging
import re
import sys
from typing import Any

import click

import minicolumn
from minicolumn_cli import asking, capacity, hints, judging, learning, linking, mac, upkeep
from minicolumn_cli.output import say


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except minicolumn.Error as error:
            _fail(f"Error: {error.worded(hints.spell)}", error, 1)
        except OSError as error:
            _fail(f"Error: {error}", error, 1)
        except MemoryError as error:
            _fail("Error: Out of memory. Try a smaller --memory or fewer --threads.", error, 1)
        except KeyboardInterrupt as error:
            _fail("Stopped.", error, 130)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)  # in the order that a newcomer needs them


def _fail(message: str, error: BaseException, status: int) -> None:
    # A URL that was given in a file's place would show its password.
    message = re.sub(r"(://[^\s:/]*):\S*@", r"\1@", message)
    say("\n".join([message, *getattr(error, "__notes__", ())]))
    raise click.exceptions.Exit(status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="minicolumn")
def cli() -> None:
    """A pattern memory in SQL: which stored rows resemble this one, what class is it, and why.

    DB is a SQLite file or a URL such as postgresql://user@host/name.

    \b
    Example:
      minicolumn ingest forest.db train.csv --label Cover_Type
      minicolumn query forest.db test.csv -k 10
      minicolumn classify forest.db test.csv
    """


for command in (
    learning.ingest,
    asking.query,
    asking.classify,
    judging.explain,
    judging.evaluate,
    judging.tune,
    judging.defaults,
    linking.link,
    linking.unlink,
    asking.get,
    mac.mac,
    upkeep.info,
    capacity.capacity,
    upkeep.delete,
    upkeep.export,
    upkeep.check,
    upkeep.compact,
    upkeep.drop,
):
    cli.add_command(command)


class _Unused:
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(name, name=name)


class _CompileNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("Compiling for this processor. That takes a few seconds; later runs use a cache.")
        self.setLevel(logging.CRITICAL)  # once is enough


def main() -> None:
    # Start-up is most of a small job. Imports make many objects and no garbage; and where they are
    # installed, pyarrow would import pandas and numba SciPy, which no command uses.
    gc.set_threshold(200_000)
    sys.meta_path.insert(0, _Unused())
    compiler = logging.getLogger("minicolumn.native.compiler")
    compiler.setLevel(logging.INFO)
    compiler.addHandler(_CompileNotice())
    try:
        cli(prog_name="minicolumn")
    finally:
        gc.freeze()  # the interpreter need not collect on its way out
