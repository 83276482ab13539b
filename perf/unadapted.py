"""AUTO with no target, to show what adapting gains or costs."""

from benchmark_downstreams.auto import Auto


class Unadapted(Auto):
    adapts = False
    augmentations = ()
