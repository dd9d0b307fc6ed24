"""UTMOS, for `evaluate.load`."""

try:
    from hf_ttseval.modules import scorer_module
except ModuleNotFoundError as error:
    raise ImportError("This module needs hf_ttseval, which is not on PyPI: run `pip install .` in a clone.") from error


class Utmos(scorer_module.ScorerModule):
    """Predicted naturalness of synthesised speech (the UTMOS22 strong learner).

    Args:
        predictions: The generated clips.
        utmos_weights: A checkpoint file; by default the official one is downloaded.

    Returns:
        `utmos`, the mean opinion score from about 1 to 5, the per-case `scores` and the `signature`.
    """

    scorer = "utmos"
    citation_text = "Saeki et al., UTMOS: UTokyo-SaruLab System for VoiceMOS Challenge 2022, arXiv:2204.02152"
