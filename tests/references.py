"""Write docs/commands.md and docs/python.md from the code: python tests/references.py"""

import dataclasses
import inspect
from functools import cached_property
from pathlib import Path

import click

import minicolumn
from minicolumn.sklearn import MinicolumnClassifier
from minicolumn_cli.main import cli

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Made by `python tests/references.py`. Edit the code's own help and docstrings. -->"
FIRST = ["connect", "Database", "Vectors", "Sets", "Hits", "VectorHits", "SetHits", "Classes", "Mac"]


def commands(group=cli, prefix="minicolumn"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def option_row(option, context):
    flags, meaning = option.get_help_record(context)
    return "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (flags, meaning)))


def command_page():
    described = []
    for name, command in commands():
        context = click.Context(command, info_name=name)
        rows = [option_row(p, context) for p in command.params if isinstance(p, click.Option)]
        described.append((name, command, command.collect_usage_pieces(context), rows))
    by_name = {name: rows for name, _, _, rows in described}
    shared = {
        "database": [row for row in by_name["minicolumn info"] if row in by_name["minicolumn drop"]],
        "reading": by_name["minicolumn query"][-len(dataclasses.fields(minicolumn.ReadOptions)) :],
    }
    header = ["", "| Flag | Meaning |", "|---|---|"]
    lines = ["# Commands", "", NOTICE, "", "See also [output, exit status and completion](shell.md)."]
    for title, rows in shared.items():
        lines += ["", f"## Shared {title} flags", *header, *rows]
    for name, command, usage, rows in described:
        text, _, examples = inspect.cleandoc(command.help).partition("\b\n")
        lines += [
            "",
            f"## {name.removeprefix('minicolumn ')}",
            "",
            f"`{name} {' '.join(usage)}`",
            "",
            text.strip(),
        ]
        lines += ["", "```sh", inspect.cleandoc("\n" + examples.split("\n", 1)[1]), "```"]
        groups = [title for title, common in shared.items() if set(common) <= set(rows)]
        own = [row for row in rows if not any(row in shared[title] for title in groups)]
        lines += [*header, *own] * bool(own)
        links = " and ".join(f"[{title}](#shared-{title}-flags)" for title in groups)
        lines += ["", f"Takes the {links} flags."] * bool(groups)
    return "\n".join(lines) + "\n"


def signature(name, function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return f"{name}{inspect.Signature([p for p in parameters if p.name not in ('self', 'cls')])}"


def members(kind, seen):
    """What a class has from our code, and that no class before it on the page has shown."""
    for owner in reversed(kind.__mro__):
        for name, member in vars(owner).items() if owner.__module__.startswith("minicolumn") else ():
            is_value = isinstance(member, property | cached_property)
            if (
                name.startswith(("_", "set_"))
                or not (is_value or inspect.isfunction(member))
                or member in seen
            ):
                continue
            seen.add(member)
            yield name if is_value else signature(name, member), inspect.cleandoc(member.__doc__ or "")


def python_page():
    names = [*FIRST, *(name for name in minicolumn.__all__ if name not in FIRST)]
    things = {name: getattr(minicolumn, name) for name in names}
    things["sklearn.MinicolumnClassifier"] = MinicolumnClassifier
    lines, errors, seen = ["# Python reference", "", NOTICE], [], set()
    for name, thing in things.items():
        text = inspect.cleandoc(thing.__doc__ or "")
        if inspect.isfunction(thing):
            lines += ["", f"## {name}", "", f"`{signature(name, thing)}`", "", text]
        elif issubclass(thing, Exception):
            errors.append(f"| `{name}` | {text} |")
        else:
            lines += ["", f"## {name}", *["", text] * (not text.startswith(f"{name}("))]
            fields = (
                [f.name for f in dataclasses.fields(thing)]
                if dataclasses.is_dataclass(thing)
                else getattr(thing, "_fields", [])
            )
            if fields := [f"`{field}`" for field in fields if not field.startswith("_")]:
                lines += ["", f"Fields: {', '.join(fields)}."]
            lines += ["", "It also has the methods of `Vectors` that come before `features`."] * (
                name == "Sets"
            )
            listed = list(members(thing, set() if name == "Mac" else seen))
            lines += [""] * bool(listed) + [
                f"- `{title}`{': ' * bool(text)}{' '.join(text.split())}" for title, text in listed
            ]
    return "\n".join([*lines, "", "## Errors", "", "| Error | Meaning |", "|---|---|", *errors]) + "\n"


PAGES = {"commands.md": command_page, "python.md": python_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page())
