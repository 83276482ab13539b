description: "The board's suite: each of its four sources, tested from the other three."
extends: suite/common.yaml
corpora:
  emodb: {corpus: emodb, clip_list: suite/emodb.csv, mix: even}
  ravdess: {corpus: ravdess, clip_list: suite/ravdess.csv, mix: even}
  nemo: {corpus: nemo, clip_list: suite/nemo.csv, mix: even}
  emotale: {corpus: emotale, clip_list: suite/emotale.csv, mix: even}
protocols: [leave-one-out]
