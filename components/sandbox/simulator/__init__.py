"""Plays the kubelets, a node autoscaler and a volume provisioner. It reports; it runs nothing.

KWOK could play the kubelets, but would add a second Go build to the first run.
"""
