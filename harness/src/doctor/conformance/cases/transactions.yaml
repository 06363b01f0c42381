# Redirects, labels and commits. The format is in ../case.rs.

- name: an FE redirects a load only if it expects 100 Continue
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["7,Bergen"], frontend: {refuses: There is no 100-continue header}}
    - load: {csv: ["7,Bergen"], headers: {expect: 100-continue}, frontend: redirects}
    - partition: {table: t, id: original, visible_version: 1}

- name: an FE rejects the load path of a table with % or / in its name
  since: "3.1"
  steps:
    - load_redirect: {table: a%25b, status: 400}
    - load_redirect: {table: a%2Fb, status: 400}

- name: a label loads once
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - open: {label: monday, line: "7,Bergen"}
    - state: {label: monday, is: PREPARE}
    - open_fails:
        label: monday
        message: "Label [monday] has already been used"
        reply: {Status: Label Already Exists, ExistingJobStatus: RUNNING}
    - close: {status: Success}
    - state: {label: monday, is: VISIBLE}
    - state: {label: tuesday, is: UNKNOWN}
    - open_fails:
        label: monday
        message: "Label [monday] has already been used, relate to txn [$txn]"
        reply: {Status: Label Already Exists, ExistingJobStatus: FINISHED, TxnId: -1}
    - partition: {table: t, id: original, visible_version: 2}

- name: a label has no dot, and at most 128 characters
  steps:
    - create: {columns: "id INT, seats INT"}
    - open_fails: {label: log.0031, message: Label format error}
    - open_fails:
        label: "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz\
          abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxy"
        message: Label format error
    - load: {csv: ["7,40"], headers: {label: log_0031-552}}

- name: a two-phase load commits once (not with separated storage)
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - open: {label: staged, line: "9,Ghent", headers: {two_phase_commit: true}}
    - close: {status: Success}
    - state: {label: staged, is: PRECOMMITTED}
    - open_fails:
        label: staged
        message: has already been used
        reply: {Status: Label Already Exists, ExistingJobStatus: PRECOMMITTED}
    - decide: {headers: {txn_id: $txn, txn_operation: commit}}
    - state: {label: staged, is: VISIBLE}
    - decide: {headers: {txn_id: $txn, txn_operation: commit}, fails: "is already visible, not pre-committed"}

- name: a two-phase load is invisible until committed (not with separated storage)
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["9,Ghent"], headers: {two_phase_commit: true}, reply: {TwoPhaseCommit: "true"}}
    - rows: []
    - decide: {headers: {txn_id: $txn, txn_operation: commit}}
    - rows_soon: [[9, Ghent]]

- name: group commit refuses a label, and a chunked load that turns it off keeps one
  steps:
    - create: {columns: "id INT, seats INT"}
    - load:
        csv: ["7,40"]
        headers: {group_commit: sync_mode, label: grouped}
        fails: label and group_commit can't be set at the same time
    - load:
        csv: ["8,55"]
        headers: {group_commit: off_mode, label: streamed, transfer-encoding: chunked}
        reply: {Label: streamed}
    - rows: [[8, 55]]

- name: a synchronous group commit is visible when it is answered
  waits: true
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["7,40"], headers: {group_commit: sync_mode}, reply: {GroupCommit: true}}
    - rows: [[7, 40]]

- name: an empty body succeeds
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: [], counts: [0, 0, 0]}
    - rows: []

- name: of two loads of one key, the later commit wins
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - open: {label: slow, line: "7,Bergen"}
    - load: {csv: ["7,Tartu"]}
    - close: {status: Success}
    - rows: [[7, Bergen]]

- name: an abort by label is final for a load that was invited
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - open: {label: fenced, line: "7,Bergen"}
    - decide: {headers: {label: fenced, txn_operation: abort}}
    - state: {label: fenced, is: ABORTED}
    - close: {status: Fail}
    - partition: {table: t, id: original, visible_version: 1}
    - decide: {headers: {label: fenced, txn_operation: abort}, fails: running transaction not found}
    - decide: {headers: {label: unheard, txn_operation: abort}, fails: transaction not found}

- name: an abort by label does not find a database whose name is outside ASCII
  database: größe
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - open: {label: fenced, line: "7,Bergen"}
    - decide: {headers: {label: fenced, txn_operation: abort}, fails: unknown database}
    - state: {label: fenced, is: PREPARE}
    - close: {status: Success}

- name: a load that is open across REPLACE WITH TABLE commits, into neither table
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - sql: {run: CREATE TABLE $db.fresh LIKE $db.t}
    - open: {label: late, line: "7,Bergen"}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE fresh PROPERTIES ('swap'='false')"}
    - close: {status: Success}
    - state: {label: late, is: VISIBLE}
    - partition: {table: t, id: fresh, visible_version: 1}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE fresh PROPERTIES ('swap'='false')", fails: fresh}
