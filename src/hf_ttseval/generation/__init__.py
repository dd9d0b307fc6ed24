"""Speaking a list with an engine, into a folder of audio."""
