"""How a command line is checked and run, and how a failure reaches the user."""

import copy
import importlib
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import click
from click.core import ParameterSource

import minicolumn
from minicolumn import hide_passwords
from minicolumn_cli import hints
from minicolumn_cli.options import DATABASE, SECTIONS, Keyword
from minicolumn_cli.output import say

_SHARED_FILES = {"drop": "delete", "get": "export", "unlink": "link"}  # any other is named after its command


class Program(click.Group):
    """The top command. It imports a command only to use it, lists them by task, and shows no password."""

    def __init__(self, tasks: Mapping[str, Sequence[str]], **settings: Any) -> None:
        super().__init__(**settings)
        self.tasks = tasks

    def list_commands(self, context: click.Context) -> list[str]:
        return [name for names in self.tasks.values() for name in names]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        names = self.list_commands(context)
        for each in [name] if name in names else names:  # for a typo, click suggests one of those it has
            module = importlib.import_module(f"minicolumn_cli.commands.{_SHARED_FILES.get(each, each)}")
            self.add_command(getattr(module, each))
        return super().get_command(context, name)

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        with _hiding_passwords():
            return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> object:
        with _hiding_passwords():
            return super().invoke(context)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        commands = hints.commands(context)
        widest = max(map(len, self.list_commands(context)))
        for task, names in self.tasks.items():
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(widest), commands[name].get_short_help_str(sys.maxsize)) for name in names]
                )


class Subcommand(click.Command):
    """A command that drops no flag, and that ends a failure with one message."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        left = super().parse_args(context, list(arguments))
        if not context.resilient_parsing:  # which is for completion
            self._refuse_repeats(context, arguments)
            for name in [str(flag.name) for flag in self.params if isinstance(flag, Keyword)]:
                if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
                    del context.params[name]
        return left

    def invoke(self, context: click.Context) -> object:
        try:
            with _noting_unknown_text():
                return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except minicolumn.Error as error:
            _fail(f"Error: {hints.worded(*error.parts)}", error, 1)
        except OSError as error:
            _fail(f"Error: {error}", error, 1)
        except MemoryError as error:
            _fail("Error: Out of memory. Try a smaller --memory or fewer --threads.", error, 1)
        except KeyboardInterrupt as error:
            _fail("Stopped.", error, 130)

    def sections(self, context: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Give each flag with its help, by the title of its section. The command's own flags come first."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for flag in sorted(self.get_params(context), key=lambda flag: SECTIONS.get(flag) == DATABASE):
            if isinstance(flag, click.Option) and (record := flag.get_help_record(context)):
                meaning = f"{flag.help}{' It may be repeated.' * flag.multiple}"
                sections.setdefault(SECTIONS.get(flag, "Options"), []).append((record[0], meaning))
        return sections

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, flags in self.sections(context).items():
            with formatter.section(title):
                formatter.write_dl(flags)

    def _refuse_repeats(self, context: click.Context, arguments: list[str]) -> None:
        """Read the line again, keeping every value. Left to itself, click takes a flag's last one."""
        flags = [copy.copy(flag) for flag in self.params if isinstance(flag, click.Option)]
        single = [flag for flag in flags if not flag.multiple]
        for flag in single:
            flag.multiple = True
        values, _, _ = click.Command(None, params=[*flags]).make_parser(context).parse_args(list(arguments))
        for flag in single:
            if len(set(values.get(flag.name or "", ()))) > 1:
                wanted = "column" if flag.metavar == "COL" else "value"
                names = "/".join(flag.opts + flag.secondary_opts)
                raise click.UsageError(f"{names} takes one {wanted}, but was given several.", context)


@contextmanager
def _hiding_passwords() -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        error.message = hide_passwords(error.message)  # type: ignore[misc]
        raise


@contextmanager
def _noting_unknown_text() -> Iterator[None]:
    """Say each of the engine's warnings once, with no file and line of Python around it."""
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not minicolumn.UnknownTextWarning:
            show_others(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            say(f"Note: {message}")

    with warnings.catch_warnings(action="always", category=minicolumn.UnknownTextWarning):
        show_others, warnings.showwarning = warnings.showwarning, show
        yield


def _fail(message: str, error: BaseException, status: int) -> NoReturn:
    say("\n".join([message, *getattr(error, "__notes__", ())]))
    raise click.exceptions.Exit(status)
