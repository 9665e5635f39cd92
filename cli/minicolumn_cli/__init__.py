"""The `minicolumn` command. Each command is a thin call of the Python method of the same name."""
