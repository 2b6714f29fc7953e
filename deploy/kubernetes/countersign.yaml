# Tokens and keys belong in the Secret. With no rules, read-only tools run and every other tool asks.
instructions: You help our team.
# Named here so that a missing variable stops the pod, in place of giving each replica its own SQLite.
store: ${REDIS_URL}
