# What the board's three recipes share. `benchmark enter` puts its upstream and strategy in place of these.
upstreams: [fbank]
strategies:
  - AUTO
  - {name: unadapted, downstream: auto, adapt: false}
classes: [anger, happiness, neutral, sadness]
seeds: [0, 1, 2]
