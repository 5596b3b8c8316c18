- id: matchmaker-lint
  name: HTCondor policy lint
  description: Finds faults in an HTCondor pool's preemption and matchmaking policy.
  # pre-commit passes only the files that changed, so what they leave unset is unknown.
  entry: matchmaker lint --fragment
  language: python
  files: (^|/)(condor_config[^/]*|config\.d/[^/]+)$
  types: [text]
  require_serial: true
