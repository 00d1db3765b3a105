# A first run anywhere. The notebooks' own defaults are these settings, but for the one below.
all: {}

10_memory_responses:
  # Not the paper's method: short lines are remembered as they were said, since an extractor that
  # has had so few examples garbles them. Leave this out of a profile of your own.
  verbatim: 20
