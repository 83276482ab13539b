description: A few minutes on synthetic speech. Needs no corpus.
source: {corpus: synthetic, domain: source}
targets:
  synthetic: {corpus: synthetic, domain: target}
upstreams:
  - {name: wav2vec2-2, upstream: wav2vec2, checkpoint: facebook/wav2vec2-base-960h, keep_layers: 2}
  - {name: whisper-tiny, upstream: whisper, checkpoint: openai/whisper-tiny, pad: false}
strategies: [L, LR, ADA, DAL]
finetune: {epochs: 2}
