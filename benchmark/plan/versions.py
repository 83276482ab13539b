"""The version of each step's arithmetic. Raising one makes every store compute that step again.

Raise one whenever a change moves the step's numbers, and never otherwise. tests/golden holds the outputs of
each version. A built-in plugin has a `version` of its own.
"""

FINETUNING = 2
EXTRACTION = 4  # from decoding to pooling, with the choice of precision
SPEECH = 1  # what `audio: speech` keeps of a clip
TRAINING = 1  # what a downstream is given, and its seeding
SHOTS = 2  # how they are drawn, and how much the built-in downstreams weigh them
PREDICTION = 1
DISTANCE = 1
LAYER_SCORES = 1
