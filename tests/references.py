"""Write docs/commands.md and docs/python.md from the code: python tests/references.py"""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path

import click

import minicolumn
import minicolumn.sklearn
from minicolumn.row_index import RowIndex
from minicolumn_cli import hints
from minicolumn_cli.main import cli

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Made by `python tests/references.py`. Edit the code's own help and docstrings. -->"

COMMANDS_INTRO = """\
`minicolumn COMMAND --help` prints the same text. In every command, `DB` is a SQLite file or a URL such as
`postgresql://user@host/name`, and `COL` is the name of a column. [The command in a shell](shell.md) describes
output formats, pipes and exit statuses."""

PYTHON_INTRO = """\
Start with [`connect`](#connect), which gives a [`Database`](#database). That holds named indexes of three kinds:
[`Vectors`](#vectors) for the rows of a table, [`Sets`](#sets) for lists of any length, and [`Mac`](#mac) for sequences.
Each command of the shell is the method of the same name."""

PYTHON_ARGUMENTS = """\
These arguments mean the same wherever they occur:

| Argument | Meaning |
|---|---|
| `rows` | A dict, a list, an array, a data frame or an Arrow table. Queries may also be a file or a folder. |
| `like` | The ids of stored rows, to use as queries in place of `rows`. |
| `where` | A [condition](filters.md) that stored rows must meet, such as `"price < 500"`. |
| `read` | [`ReadOptions`](#readoptions), which overrule what is detected about a file. |
| `progress` | A function that is called with a [`Progress`](#progress) as the work goes on. |
| `client` | A Dask client, whose [workers](clusters.md) then do the work. |"""

OPENING = ["connect", "Database"]
INDEXES = ["Vectors", "Sets", "Mac"]
FOR_PROGRAMS = ["Call", "Option", "format_records", "format_table", "escape_formula", "printable"]
FOR_PROGRAMS += ["hide_passwords", "without_passwords", "reporting_bad_lines", "write_tables"]
SHARED = "Methods of both Vectors and Sets"
WIDEST_CALL = 100


def anchor(title):
    return "#" + re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def in_words(items):
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def commands():
    for name, command in hints.commands(click.Context(cli)).items():
        if not isinstance(command, click.Group):
            yield f"minicolumn {name}", command


def flags_as_code(text):
    return re.sub(r"`[^`]*`|(--[a-z-]+)", lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def flag_table(flags):
    rows = [[f"`{flag}`", flags_as_code(meaning)] for flag, meaning in flags]
    return table(["Flag", "What it does"], rows)


def command_text(name, command, shared):
    """Describe a command, and note the groups of flags that it shares with others in `shared`."""
    context = click.Context(command, info_name=name, help_option_names=[])
    text, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    sections = command.sections(context)
    own = sections.pop("Options")
    for title, flags in sections.items():
        assert shared.setdefault(title, flags) == flags, f"{name} has other {title}"
    yield f"## {name.removeprefix('minicolumn ')}"
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield flags_as_code(text.strip())
    yield "```sh\n" + inspect.cleandoc("\n" + examples.split("\n", 1)[1]) + "\n```"
    if own:
        yield flag_table(own)
    if links := [f"[{title.removeprefix('Flags for ')}]({anchor(title)})" for title in sections]:
        yield f"It {'also ' * bool(own)}takes the flags for {in_words(links)}."


def command_page():
    named, shared, overview = dict(commands()), {}, []
    for task, members in cli.tasks.items():
        names = [name for name in named if name.split()[1] in members]
        for place, name in enumerate(names):
            short = name.removeprefix("minicolumn ")
            overview.append(
                [task * (place == 0), f"[`{short}`]({anchor(short)})", named[name].get_short_help_str(99)]
            )
    parts = ["# Commands", NOTICE, COMMANDS_INTRO, table(["Task", "Command", "What it does"], overview)]
    for name, command in named.items():
        parts += command_text(name, command, shared)
    for title, flags in shared.items():
        parts += [f"## {title}", flag_table(flags)]
    return "\n\n".join(parts) + "\n"


def call(name, function):
    """Give a signature without its annotations, in several lines if it is long."""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    listed = str(inspect.Signature([p for p in parameters if p.name not in ("self", "cls")]))[1:-1]
    listed = re.sub(r"<class '(\w+)'>", r"\1", listed).replace("'", '"')
    if len(name + listed) > WIDEST_CALL:
        listed = "\n" + click.wrap_text(listed, WIDEST_CALL, "    ", "    ") + "\n"
    return f"```python\n{name}({listed})\n```"


def fields(kind):
    """Give the public fields of a record, each with the comment that stands beside it in the source."""
    names = (
        [f.name for f in dataclasses.fields(kind)]
        if dataclasses.is_dataclass(kind)
        else getattr(kind, "_fields", [])
    )
    source = "".join(
        inspect.getsource(owner) for owner in kind.__mro__ if owner.__module__.startswith("minicolumn")
    )
    for name in names:
        comment = re.search(rf"^    {name}: .*?  # (.*)", source, re.MULTILINE)
        if not name.startswith("_"):
            yield [f"`{name}`", f"{comment[1][0].upper()}{comment[1][1:].rstrip('.')}." if comment else ""]


def class_text(title, kind, described):
    """Describe a class, apart from what it inherits from the `described` ones."""
    yield f"## {title}"
    yield "Both kinds of index have these." if kind is RowIndex else inspect.cleandoc(kind.__doc__)
    bases = [base for base in kind.__mro__[1:] if base in described]
    if kind.__module__.startswith("minicolumn.sklearn"):
        yield call(kind.__name__, kind.__init__)
    if RowIndex in bases:
        yield f"It also has the [methods of both `Vectors` and `Sets`]({anchor(SHARED)})."
    elif bases:
        links = [f"[`{base.__name__}`]({anchor(base.__name__)})" for base in bases]
        yield f"It also has the attributes and methods of {in_words(links)}."
    members = {}
    for owner in reversed(kind.__mro__):
        if owner.__module__.startswith("minicolumn") and owner not in bases:
            members |= {
                name: each
                for name, each in vars(owner).items()
                if each.__doc__ and not name.startswith(("_", "set_"))
            }
    values = [
        [f"`{name}`", " ".join(member.__doc__.split())]
        for name, member in members.items()
        if isinstance(member, property | cached_property)
    ]
    if values := [*fields(kind), *values]:
        yield table(["Attribute", "What it holds"], values)
    for name, member in members.items():
        if inspect.isfunction(member):
            yield f"### {name}" if kind is RowIndex else f"### {kind.__name__}.{name}"
            yield call(name, member)
            yield inspect.cleandoc(member.__doc__)


def python_page():
    things = {name: getattr(minicolumn, name) for name in minicolumn.__all__} | {SHARED: RowIndex}
    estimators = {
        f"sklearn.{name}": getattr(minicolumn.sklearn, name)
        for name in minicolumn.sklearn.__all__
        if name.startswith("Minicolumn")
    }

    def subclasses(base):
        return [name for name, thing in things.items() if inspect.isclass(thing) and issubclass(thing, base)]

    errors, first = subclasses(Exception), ["Result", "Hits", "VectorHits", "SetHits"]
    groups = {
        "Opening a database": OPENING,
        "Indexes": [*INDEXES[:2], SHARED, *INDEXES[2:]],
        "Answers": list(dict.fromkeys([*first, *subclasses(minicolumn.Result)])),
        "scikit-learn": list(estimators),
    }
    placed = {*errors, *FOR_PROGRAMS, *(name for names in groups.values() for name in names)}
    groups["Other records and functions"] = [name for name in things if name not in placed]
    groups["Printing as the command does"] = FOR_PROGRAMS
    things |= estimators
    contents = [
        [title, ", ".join(f"[{name}]({anchor(name)})" for name in names)] for title, names in groups.items()
    ]
    contents.append(["When something is wrong", "[Errors and warnings](#errors-and-warnings)"])
    parts = ["# Python reference", NOTICE, PYTHON_INTRO, table(["Part", "Names"], contents), PYTHON_ARGUMENTS]
    described = [
        thing for thing in things.values() if inspect.isclass(thing) and not dataclasses.is_dataclass(thing)
    ]
    for name in (name for names in groups.values() for name in names):
        if inspect.isclass(thing := things[name]):
            parts += class_text(name, thing, described)
        else:
            parts += [f"## {name}", call(name, thing), inspect.cleandoc(thing.__doc__)]
    meanings = [
        [f"`{name}`", things[name].__doc__] for name in sorted(errors, key=lambda name: name != "Error")
    ]
    return "\n\n".join([*parts, "## Errors and warnings", table(["Name", "What it means"], meanings)]) + "\n"


PAGES = {"commands.md": command_page, "python.md": python_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page())
