"""Rules for names that are nearly one of HTCondor's attributes or keywords."""
