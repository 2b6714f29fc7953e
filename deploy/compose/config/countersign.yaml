# Tokens and keys belong in ../.env. With no rules, read-only tools run and every other tool asks.
instructions: You help our team.
