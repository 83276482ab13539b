"""A synthetic call between two sides, whose turns are known."""

import numpy as np
import soundfile

from benchmark.audio.voice import utterance

RATE = 16_000
TURNS = [(0, 1.0, 3.5), (1, 4.5, 6.5), (0, 7.5, 10.0), (1, 11.0, 14.0)]  # side, start and end


def sides(turns=TURNS, seed=0):
    generator, samples = np.random.default_rng(seed), np.zeros((15 * RATE, 2))
    for side, start, end in turns:
        wave = utterance(generator, end - start, 0.4, 0.9, 0.5, side)
        samples[int(start * RATE) :][: len(wave), side] += 0.05 * wave / wave.std()
    return samples


def write_call(path, samples=None):
    samples = sides() if samples is None else samples
    soundfile.write(path, np.random.default_rng(0).normal(samples, 3e-4), RATE)
    return path
