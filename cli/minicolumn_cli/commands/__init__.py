"""The commands. Each is a thin call of the engine's method of the same name."""
