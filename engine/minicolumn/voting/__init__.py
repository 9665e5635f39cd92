"""From rows to classes; evaluation and tuning."""
