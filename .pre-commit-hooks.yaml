- id: matchmaker-lint
  name: HTCondor lint
  description: Finds faults in an HTCondor pool's policy, and in submit files.
  # pre-commit passes only the files that changed, so what they leave unset is unknown.
  entry: matchmaker lint --fragment
  language: python
  files: (^|/)(condor_config[^/]*|config\.d/[^/]+|[^/]+\.(sub|submit|jdl|condor))$
  # What HTCondor skips in config.d: its subfolders, and the default of LOCAL_CONFIG_DIR_EXCLUDE_REGEXP.
  # The last line is Autoconf's script.
  exclude: |
    (?x)
      (^|/)config\.d/[^/]+/
      | (^|/)[.\#][^/]*$
      | (~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$
      | (^|/)config\.sub$
  types: [text]
  require_serial: true
