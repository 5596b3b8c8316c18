"""The Lark grammars. This folder installs as `classad.grammar`."""
