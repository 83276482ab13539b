description: A general model of classes and attributes, which `benchmark adapt` starts from.
sources:
  emodb: {corpus: emodb}
  ravdess: {corpus: ravdess}
  emotale: {corpus: emotale}  # the only one with ratings
targets:
  urdu: {corpus: urdu}  # only tested on, as speech that is not acted
attributes: [arousal, valence, dominance]
classes: [anger, happiness, neutral, sadness]
upstreams:
  - {name: whisper-small-8, upstream: whisper, checkpoint: openai/whisper-small, pad: false, keep_layers: 8}
strategies:
  - {name: general, downstream: auto, adapt: later}
seeds: [0]
export: true
