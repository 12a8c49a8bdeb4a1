"""The largest inputs that are accepted. Attention's memory grows with the square of these."""

MAX_STEPS = 4096  # per clip, after the stride; PHOENIX-2014T's longest has 119
MAX_CHARACTERS = 4000  # per sentence
MAX_POSITIONS = 4352  # either of those, with the tag, the end mark and room for the output to be longer
