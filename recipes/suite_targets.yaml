description: "The board's suite: from its four sources to other corpora, to everyday mixes, and through changes."
extends: suite/common.yaml
sources:
  emodb: {corpus: emodb, clips: suite/emodb.csv}
  ravdess: {corpus: ravdess, clips: suite/ravdess.csv}
  nemo: {corpus: nemo, clips: suite/nemo.csv}
  emotale: {corpus: emotale, clips: suite/emotale.csv}
targets:  # nothing learns from these, so an entry that lacks one has the same scores on the rest
  tess: {corpus: tess, clips: suite/tess.csv, mix: even}
  crema_d: {corpus: crema_d, clips: suite/crema_d.csv, mix: even}
  ased: &ased {corpus: ased, clips: suite/ased.csv, mix: even}
  urdu: {corpus: urdu, clips: suite/urdu.csv, mix: even}
  crema_d as heard: {corpus: crema_d, clips: suite/crema_d.csv, labels: heard, mix: {neutral: 0.7}}
  ased mostly neutral: {corpus: ased, clips: suite/ased_neutral.csv, mix: {neutral: 0.7}}
  # The system that was adapted on the clean clips meets these.
  pauses: {<<: *ased, channel: pauses, channel_on: test}
  hiss: {<<: *ased, channel: hiss, channel_on: test}
  telephone: {<<: *ased, channel: telephone, channel_on: test}
