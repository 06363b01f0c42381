name: snapshot-bulk
description: The speed of a snapshot of five million rows, from the pipeline's start.
spool: true
tables: [{name: orders, preset: orders, rows: 5000000}]
