name: snapshot-end-to-end
description: The speed of a snapshot of five million rows, with doris-sim applying each load as it comes.
tables: [{name: orders, preset: orders, rows: 5000000}]
