description: Every method from English to Danish, clean and through four simulated channels.
source: {corpus: emotale, language: en}
targets:
  danish: {corpus: emotale, language: da}
  tape: {corpus: emotale, language: da, channel: tape}
  telephone: {corpus: emotale, language: da, channel: telephone}
  noise: {corpus: emotale, language: da, channel: noise}
  reverb: {corpus: emotale, language: da, channel: reverb}
upstreams:
  - {name: wav2vec2-base, upstream: wav2vec2, checkpoint: facebook/wav2vec2-base-960h}
  - {name: whisper-tiny, upstream: whisper, checkpoint: openai/whisper-tiny, pad: false}
# In wav2vec2-base, layer 4 is the output of `keep_layers: 4`, so one pass serves every strategy.
strategies:
  - {name: L, layer: 4}
  - {name: L-last, downstream: regressor}
  - {name: L-auto, downstream: regressor, layer: auto}
  - {name: L-weighted, downstream: regressor, layer: weighted}
  - {name: ridge, downstream: ridge, layer: 4}
  - {name: L+standardise, downstream: standardise, layer: 4}
  - {name: L+align, downstream: standardise, align: measured, layer: 4}
  - {name: L+CORAL, downstream: coral, layer: 4}
  - {name: L+MMD, downstream: mmd, layer: 4}
  - {name: L+ADA, downstream: ada, layer: 4}
  - {name: L+DAL, downstream: dal, layer: 4}
  - {name: L+ADA+align, downstream: ada, align: measured, layer: 4}
  - {name: L+DAL+align, downstream: dal, align: measured, layer: 4}
  - AUTO
