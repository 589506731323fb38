"""The one trained form: expressions, programs and the Predictor, with their evaluators."""
