"""LAION's target-aware acting reward: requests, takes, calibration, measuring from audio and the release."""
