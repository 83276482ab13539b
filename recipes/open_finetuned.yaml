description: The paper's four strategies beside AUTO on the open corpora, leaving one out, on a laptop.
extends: open.yaml
protocols: [leave-one-out]
upstreams:
  - {name: whisper-tiny, upstream: whisper, checkpoint: openai/whisper-tiny, pad: false}
strategies: [L, LR, ADA, DAL, AUTO]
finetune: {epochs: 1}
