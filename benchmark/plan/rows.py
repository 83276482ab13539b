# SHIM
from benchmark.corpora.splits.clip_sets import Clips

Rows = TargetRows = Clips
