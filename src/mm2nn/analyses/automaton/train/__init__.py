"""Learning a hybrid timed automaton from a log of normal behaviour."""
