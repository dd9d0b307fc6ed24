"""The `ttseval` command: arguments in, one library call, Rich output. Commands import the library late."""
