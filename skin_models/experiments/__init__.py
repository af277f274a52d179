"""The leakage studies, the papers' own comparisons, and the scoreboard."""
