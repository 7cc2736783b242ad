"""JSON Schemas of scenarios and studies, for editors.

They check each key and value by itself. Whether keys go together depends on the layers of settings
around a file, so that is left to the commands.
"""
