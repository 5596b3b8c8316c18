"""Rules for the lists, such as JOB_TRANSFORM_NAMES, whose items name other knobs."""
