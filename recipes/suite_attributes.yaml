description: "The board's suite: arousal, valence and dominance from English to Danish, clean and through tape."
extends: suite/common.yaml
classes: null
source: {corpus: emotale, language: en, clip_list: suite/emotale_en.csv}
targets:
  danish: {corpus: emotale, language: da, clip_list: suite/emotale_da.csv}
  tape: {corpus: emotale, language: da, clip_list: suite/emotale_da.csv, channel: tape}
