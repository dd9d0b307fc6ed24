"""An acting release, in a folder or on the Hub."""

from hf_ttseval.acting.release import builder


class ActingRelease(builder.ReleaseBuilder):
    """Takes the folder or `org/name` as its first argument."""
