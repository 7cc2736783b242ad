"""Elastic bandwidth reservation: jobs that trade bandwidth for time, on a tree."""
