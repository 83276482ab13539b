description: "The board's suite: from its four sources to other corpora, to everyday mixes, and through changes."
extends: suite/common.yaml
sources:
  emodb: {corpus: emodb, clip_list: suite/emodb.csv}
  ravdess: {corpus: ravdess, clip_list: suite/ravdess.csv}
  nemo: {corpus: nemo, clip_list: suite/nemo.csv}
  emotale: {corpus: emotale, clip_list: suite/emotale.csv}
targets:  # nothing learns from these, so an entry that lacks one has the same scores on the rest
  tess: {corpus: tess, clip_list: suite/tess.csv, mix: even}
  crema_d: {corpus: crema_d, clip_list: suite/crema_d.csv, mix: even}
  ased: &ased {corpus: ased, clip_list: suite/ased.csv, mix: even}
  urdu: {corpus: urdu, clip_list: suite/urdu.csv, mix: even}
  crema_d as heard: {corpus: crema_d, clip_list: suite/crema_d.csv, labels: heard, mix: {neutral: 0.7}}
  ased mostly neutral: {corpus: ased, clip_list: suite/ased_neutral.csv, mix: {neutral: 0.7}}
  # The system that was adapted on the clean clips meets these.
  pauses: {<<: *ased, channel: pauses, channel_on: test}
  hiss: {<<: *ased, channel: hiss, channel_on: test}
  telephone: {<<: *ased, channel: telephone, channel_on: test}
