"""What the readers of Kubernetes manifests and of Kubernetes nodes share."""
