"""DNSMOS, for `evaluate.load`."""

try:
    from hf_ttseval.modules import scorer_module
except ModuleNotFoundError as error:
    raise ImportError("This module needs hf_ttseval, which is not on PyPI: run `pip install .` in a clone.") from error


class Dnsmos(scorer_module.ScorerModule):
    """Predicted quality of speech and its background (Microsoft's DNSMOS).

    Args:
        predictions: The generated clips.

    Returns:
        `dnsmos` (overall), `dnsmos_sig`, `dnsmos_bak` and `dnsmos_p808` from 1 to 5, the per-case overall `scores`
        and the `signature`.
    """

    scorer = "dnsmos"
    citation_text = "Reddy et al., DNSMOS P.835, arXiv:2110.01763"
