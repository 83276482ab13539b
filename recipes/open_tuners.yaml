description: The tuners beside L and AUTO on three open corpora, leaving one out, on a laptop.
corpora:
  emodb: {corpus: emodb, mix: even}
  ravdess: {corpus: ravdess, mix: even}
  emotale: {corpus: emotale, mix: even}
classes: [anger, happiness, neutral, sadness]
protocols: [leave-one-out]
upstreams:
  - {name: whisper-tiny, upstream: whisper, checkpoint: openai/whisper-tiny, pad: false}
strategies:
  - L
  - AUTO
  - LR
  - {name: LoRA, downstream: regressor, finetune: {tuner: lora}}
  - {name: pooling, downstream: regressor, finetune: {tuner: pooling}}
  - {name: adversarial, downstream: regressor, finetune: {tuner: adversarial}}
finetune: {epochs: 2, batch_size: 16}
