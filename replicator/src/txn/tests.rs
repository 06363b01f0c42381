use super::*;
use crate::model::{Cell, Position, Span};

const TABLE: TableId = TableId(0);
/// Enough rows to be spilled several times.
const MANY: usize = 7000;

fn create_channel() -> (ChangeWriter, ChangeReader) {
    ChangeWriter::new(Position::default(), std::env::temp_dir())
}

async fn insert(writer: &mut ChangeWriter, ids: std::ops::Range<usize>) {
    for id in ids {
        let mut row = writer.row(TABLE, Image::Insert);
        row.value(id.to_string().as_bytes());
        row.value(&[b'x'; 1000]);
        drop(row);
        writer.pump().await.unwrap();
    }
}

/// Each committed transaction's number and ids.
async fn committed(mut writer: ChangeWriter, mut reader: ChangeReader) -> Vec<(u64, Vec<usize>)> {
    tokio::spawn(async move { writer.flush().await });
    let mut txns = Vec::new();
    while let Some(batch) = reader.next().await.unwrap() {
        for record in batch.records() {
            match record {
                Record::Begin(commit) => txns.push((commit.unwrap().txn.last, Vec::new())),
                Record::Row(_, _, row) => {
                    let Some(Cell::Value(id)) = row.cells().next() else {
                        panic!("{row:?}")
                    };
                    txns.last_mut()
                        .unwrap()
                        .1
                        .push(str::from_utf8(id).unwrap().parse().unwrap());
                }
                Record::Event(_) | Record::End => {}
            }
        }
    }
    txns
}

#[tokio::test]
async fn nothing_leaves_before_its_commit() {
    let (mut writer, reader) = create_channel();
    insert(&mut writer, 0..2).await;
    writer.commit(Span::one(0, 1), 0).unwrap();
    insert(&mut writer, 2..MANY).await;

    assert_eq!(committed(writer, reader).await, [(1, vec![0, 1])]);
}

#[tokio::test]
async fn a_savepoint_undoes_the_same_rows_in_memory_and_on_disk() {
    for (kept, undone) in [(3, 3), (3, MANY), (MANY, 3), (MANY, MANY)] {
        let (mut writer, reader) = create_channel();
        insert(&mut writer, 0..kept).await;
        writer.savepoint(b"s");
        insert(&mut writer, 100_000..100_000 + undone).await;
        writer.rollback_to(b"s").unwrap();
        insert(&mut writer, kept..kept + MANY).await;
        writer.commit(Span::one(0, 1), 0).unwrap();

        assert!(
            committed(writer, reader).await == [(1, (0..kept + MANY).collect())],
            "{kept} kept, {undone} undone"
        );
    }
}

#[tokio::test]
async fn prepared_rows_leave_with_their_commit_and_never_after_a_rollback() {
    for count in [2, MANY] {
        let (mut writer, reader) = create_channel();
        for (number, xid) in [(1, b"x"), (2, b"y")] {
            insert(&mut writer, 0..count).await;
            writer.prepare(xid).unwrap();
            writer.commit(Span::one(0, number), 0).unwrap();
        }
        writer.rollback_prepared(b"x");
        writer.commit(Span::one(0, 3), 0).unwrap();
        writer.commit_prepared(b"y");
        writer.commit(Span::one(0, 4), 0).unwrap();

        assert!(committed(writer, reader).await == [(1, vec![]), (2, vec![]), (3, vec![]), (4, (0..count).collect())]);
    }
}
