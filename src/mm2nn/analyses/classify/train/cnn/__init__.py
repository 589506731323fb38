"""A LeNet-style network on raw windows: its description, its training by Keras, and the search for its design."""
