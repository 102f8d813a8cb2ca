"""The rules behind the verifier: who may be enrolled, and who is a match."""
