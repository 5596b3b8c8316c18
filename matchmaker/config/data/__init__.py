"""The defaults and the templates of each version of HTCondor, which `dialects.defaults` reads."""
