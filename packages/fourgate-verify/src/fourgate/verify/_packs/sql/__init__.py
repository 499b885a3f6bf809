"""The code of the `sqlite` and `postgres` packs, whose tools take free SQL.

The agent's statement is never run here. Before the call, it is cut into clauses (`script`,
`statements`, `definitions`), and its pure expressions are put into a SELECT that forecasts which
rows it will change and how (`forecast`, `changes`, `inserts`). That gives a list of `effects`.
After the call each effect is read again, and is found made, not made, or neither. `session` turns
that into a verdict.
"""
