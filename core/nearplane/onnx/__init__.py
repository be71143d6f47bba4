"""A model as an ONNX graph, which runs without Nearplane."""
