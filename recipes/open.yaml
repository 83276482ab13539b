description: "The open benchmark: five corpora that need no licence, four classes, three protocols."
corpora:  # each was recorded to hold about as much of every class
  emodb: {corpus: emodb, mix: even}
  ravdess: {corpus: ravdess, mix: even}
  nemo: {corpus: nemo, mix: even}
  tess: {corpus: tess, mix: even}
  emotale: {corpus: emotale, mix: even}
classes: [anger, happiness, neutral, sadness]
upstreams:
  - {name: wav2vec2-base, upstream: wav2vec2, checkpoint: facebook/wav2vec2-base-960h}
  - {name: whisper-small, upstream: whisper, checkpoint: openai/whisper-small, pad: false}
  - fbank
strategies: [L, AUTO]
seeds: [0, 1, 2]
