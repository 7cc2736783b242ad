"""Doing a study's runs on Ray actors."""
