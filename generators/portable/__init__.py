"""Prints a Predictor for places that know nothing of gaps and levels: ONNX, C, a PLC, a workbook and plain Python.

`lowering` does all the thinking once, and `listing` names the result. Each printer only spells it.
"""
