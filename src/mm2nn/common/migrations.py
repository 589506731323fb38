"""What the stored classes and their fields were called in format 1. A stored name that changes gets a line here."""

CLASSES = {
    "Autoencoder": "AutoencoderDetector",
    "Baseline": "BatchModel",
    "Courses": "SequenceEncoder",
    "Familiar": "NoveltyDetector",
    "Forecaster": "ForecastDetector",
    "Forest": "migrate_isolation_forest",  # a function, since its fields changed their meaning
    "Layout": "FeatureLayout",
    "Limits": "MaxZScoreDetector",
    "Memory": "Checkpoint",
    "Patterns": "CycleModel",
    "Recipe": "InputSpec",
    "Setup": "WindowClassifier",
    "Subspace": "PcaDetector",
}
FIELDS = {  # by the class's present name
    "Checkpoint": {"emphasis": "decision_weights"},
    "Experience": {"held_units": "held_groups"},
    "WindowClassifier": {"emphasis": "decision_weights"},
}
