"""The knowledge base: results with their context, and what can be done with them."""
