"""The `cdmjax` command."""
