"""What classes and numbers share: a query's voters, their weights, and how they are adjusted."""
