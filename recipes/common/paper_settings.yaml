# Naini et al. (ICASSP 2024). What it leaves open comes from the works that it follows: docs/methods.md lists them.
source: {corpus: msp_podcast}
audio: raw
upstreams: [wavlm, wav2vec2, hubert, data2vec]
# The MSP lab's schedule: a constant rate, and the best of all epochs on dev.
heads: {epochs: 100, batch_size: 128, learning_rate: 5.0e-5, anneal: false, best_from: 0}
strategies:
  - L
  - LR
  # Ganin et al. (2016): the reversal rises to 1. An early epoch has had too little of it to be kept.
  - {name: ADA, strength: 1, best_from: 0.75}
  # The MSP lab's ladder network.
  - {name: DAL, strength: 1, dropout: 0.1}
finetune: {seed: 0}  # one fine-tuning of each upstream serves all seeds
significance: subsets
published: true
