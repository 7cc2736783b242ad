"""Other ways to do the same work. They share no code with gpuacs."""
