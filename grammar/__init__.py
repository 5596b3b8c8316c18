"""The Lark grammar of the language. This folder installs as `classad.grammar`."""
