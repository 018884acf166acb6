"""One playback loop, and a thin driver for each kind of arm."""
