"""What every stored result needs: its manifest, its checksums and safe writes."""
