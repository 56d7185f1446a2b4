"""The page: `sections` build a `document` of tables and `charts`, which `page` renders."""
