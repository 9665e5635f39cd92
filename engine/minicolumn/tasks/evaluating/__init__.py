"""`evaluate`, with the hold-outs and scores that `tune` uses too."""
