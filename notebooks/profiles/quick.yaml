# A first run anywhere. The notebooks' own defaults are these settings.
all: {}
