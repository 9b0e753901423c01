"""What a network is.

`loading` makes a `Scenario` from `settings`, their `built_in` defaults and the `named_files`: tables of `sites`,
traffic (`traffic_table`) and `watts`, and a map (`city`). From it follow the `layout` of the arrays, the `places` where
users can stand, and the `traffic` that arrives there. `stored` matches it with what an earlier release kept.
"""
