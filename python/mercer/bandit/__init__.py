"""Optimising a costly function in few evaluations, with a Gaussian process."""

from mercer.bandit._optimizer import History, Optimizer, maximize, minimize

__all__ = ["History", "Optimizer", "maximize", "minimize"]
