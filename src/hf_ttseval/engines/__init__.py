"""Things that speak, behind one interface. `Session` loads an engine once and times its requests."""
