"""From files and frames to committed rows, resumably."""
