"""Pretrained networks: their weights, their definitions as ONNX graphs, and what runs those.

ONNX Runtime runs a graph on the processor, and `on_torch` interprets the same graph on a GPU.
"""
