def differences(r): return []
