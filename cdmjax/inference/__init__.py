"""Chains: compiled blocks of sweeps, warm-up, labels, and the rule for stopping."""
