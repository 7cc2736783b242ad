"""Keeping local copies in step with S3. Other code uses it through `gpuacs.storage.urls`."""
