"""A learned automaton, and the following of new samples through it."""
