"""The scores and constraints of Kubernetes' scheduler."""
