"""Rules for job transforms and the job router's routes."""
