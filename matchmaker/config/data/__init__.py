"""HTCondor's defaults and templates, by version."""
