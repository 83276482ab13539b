import os

# onnxruntime only checks the graph here, and unless told before its import, it reports that to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
