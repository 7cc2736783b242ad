"""Choosing a pod's server. A policy is a file that gives each candidate a score of 0 or more."""
