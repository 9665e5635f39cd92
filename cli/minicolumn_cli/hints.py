"""The engine's advice in the words of the command line: `--text zip` where Python shows `text='zip'`."""

import shlex

from minicolumn import Call, Option

_FLAGS = {"file_format": "input-format", "name": "index", "weights": "weight", "client": "scheduler"}


def spell(advice: Option | Call) -> str:
    if isinstance(advice, Option):
        return shlex.join(_words(advice))
    words = [word for option in advice.options for word in _words(option)]
    return f"`{shlex.join(['minicolumn', *advice.method.split(), *advice.arguments, *words])}`"


def _words(option: Option) -> list[str]:
    flag = _FLAGS.get(option.name, option.name.replace("_", "-"))
    if option.value is None or isinstance(option.value, bool):
        return [f"--no-{flag}" if option.value is False else f"--{flag}"]
    values = option.value if isinstance(option.value, tuple | list) else [option.value]
    return [word for value in values for word in (f"--{flag}", str(value))]
