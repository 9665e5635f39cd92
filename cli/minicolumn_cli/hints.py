"""The engine's advice in the words of the command line: `--text zip` where Python shows `text='zip'`.

Each flag has the name of the engine's argument in click, and is found by that.
"""

import re
import shlex
from collections.abc import Iterator, Mapping

import click

from minicolumn import Call, Option, without_passwords


def worded(*parts: str | Option | Call) -> str:
    """Give a message for the running command. A command in it can be pasted into a shell."""
    context, message = click.get_current_context(), ""
    for part in parts:
        if isinstance(part, Option):
            message += shlex.join(_words(part, context.command, context))
        elif isinstance(part, Call):
            has_own_line = re.search(r"\n *$", message)
            message += _command_line(part, context) if has_own_line else f"`{_command_line(part, context)}`"
        else:
            message += part
    return message


def _command_line(call: Call, context: click.Context) -> str:
    command = commands(context).get(call.method)
    if command is None:
        return str(call).strip("`")
    options = {"name": Option("name", context.params.get("name"))} if context.params.get("name") else {}
    options |= {option.name: option for option in call.options}
    words = ["minicolumn", *call.method.split(), without_passwords(context.params.get("address", "DB"))]
    words += call.arguments or _placeholders(command)
    return shlex.join(
        words + [word for option in options.values() for word in _words(option, command, context)]
    )


def _placeholders(command: click.Command) -> list[str]:
    """Give the names of the arguments after DB that a command cannot do without."""
    arguments = [each for each in command.params if isinstance(each, click.Argument) and each.required]
    return [_name(argument) for argument in arguments[1:]]


def _words(option: Option, command: click.Command, context: click.Context) -> list[str]:
    # Advice may be about another command, as when a query says how to ingest.
    parameters = (parameter for each in (command, *commands(context).values()) for parameter in each.params)
    flag = next((parameter for parameter in parameters if parameter.name == option.name), None)
    if isinstance(flag, click.Argument):
        return list(_values(option.value)) or [_name(flag)]
    name = flag.opts[-1] if flag else f"--{option.name.replace('_', '-')}"
    if isinstance(flag, click.Option) and flag.is_flag:
        return flag.secondary_opts if option.value is False and flag.secondary_opts else [name]
    if option.value is None or option.value is True:
        return [name]
    return [word for value in _values(option.value) for word in (name, value)]


def _values(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{column}={each}" for column, each in value.items())
    elif value is not None:
        yield from map(str, value if isinstance(value, tuple | list) else [value])


def commands(context: click.Context) -> dict[str, click.Command]:
    """Give each command of the program under the words that name it, such as "mac learn"."""

    def within(group: click.Command, words: str) -> Iterator[tuple[str, click.Command]]:
        if isinstance(group, click.Group):
            for name in group.list_commands(context):
                if (command := group.get_command(context, name)) is not None:
                    yield words + name, command
                    yield from within(command, f"{words}{name} ")

    return dict(within(context.find_root().command, ""))


def _name(argument: click.Argument) -> str:
    """Give the first of the things that an argument may be, such as FILE."""
    return argument.human_readable_name.split()[0].strip("[].")
