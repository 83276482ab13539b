description: "The board's suite: each of its four sources, tested from the other three."
extends: suite/common.yaml
corpora:
  emodb: {corpus: emodb, clips: suite/emodb.csv, mix: even}
  ravdess: {corpus: ravdess, clips: suite/ravdess.csv, mix: even}
  nemo: {corpus: nemo, clips: suite/nemo.csv, mix: even}
  emotale: {corpus: emotale, clips: suite/emotale.csv, mix: even}
protocols: [leave-one-out]
