//! Handles the requests of [`crate::Control`].

use std::io;
use std::time::Duration;

use serde::Serialize;

use super::Store;
use crate::control_request::{CommitsRequest, ControlRequest, ReadMode};
use crate::error::Outcome;
use crate::rpc::Link;

const PAGE_ROW_COUNT: usize = 2000;

impl Store {
    pub(super) fn handle_control_request(&self, request: ControlRequest, link: &mut Link) -> io::Result<()> {
        match request {
            ControlRequest::InjectFault { kind, loads } => self.state().faults.start(kind, loads),
            ControlRequest::Cease(kind) => self.state().faults.cease(kind),
            ControlRequest::Heal => self.state().faults.heal(),
            ControlRequest::Spool(true) => self.state().spooling = true,
            ControlRequest::Spool(false) => return send_reply(link, self.stop_spooling()),
            ControlRequest::Fired(kind) => return send_reply(link, Ok(self.state().faults.fired(kind))),
            ControlRequest::Totals => return send_reply(link, Ok(self.state().counters.totals())),
            ControlRequest::ExpireLabels => return send_reply(link, Ok(self.expire_labels())),
            ControlRequest::RemoveTombstones => return send_reply(link, self.remove_tombstones()),
            ControlRequest::Commits(request) => {
                // An empty page ends the stream.
                let sent = self.send_commits(&request, link);
                return send_reply(link, sent.map(|()| Vec::<()>::new()));
            }
        }
        send_reply(link, Ok(()))
    }

    fn stop_spooling(&self) -> Outcome<()> {
        self.state().spooling = false;
        let tables = self.state().catalog.tables();
        tables.iter().for_each(|table| table.apply_spooled());
        tables.iter().find_map(|table| table.take_failure()).map_or(Ok(()), Err)
    }

    fn expire_labels(&self) -> u64 {
        self.state()
            .catalog
            .databases
            .values_mut()
            .map(|database| database.transactions.expire(0, Duration::ZERO))
            .sum()
    }

    fn remove_tombstones(&self) -> Outcome<u64> {
        let tables = self.state().catalog.tables();
        tables.iter().map(|table| table.remove_tombstones()).sum()
    }

    fn send_commits(&self, request: &CommitsRequest, link: &mut Link) -> Outcome<()> {
        let CommitsRequest {
            database,
            table,
            columns,
            mode,
        } = request;
        let state = self.state();
        let schema = state.catalog.entry(database, table)?.table.schema();
        for name in columns {
            schema.expect_column(name)?;
        }
        let commits = state.catalog.name_histories.get_pending_commits(database, table);
        drop(state);

        let mut page = Vec::new();
        commits.read(columns, &mut |row| {
            page.push(row);
            if page.len() == PAGE_ROW_COUNT {
                send_reply(link, Ok(std::mem::take(&mut page)))?;
            }
            Ok(())
        })?;
        if !page.is_empty() {
            send_reply(link, Ok(page))?;
        }
        if let ReadMode::Drain = mode {
            self.state()
                .catalog
                .name_histories
                .mark_drained(database, table, &commits);
        }
        Ok(())
    }
}

fn send_reply(link: &mut Link, outcome: Outcome<impl Serialize>) -> io::Result<()> {
    link.send(&outcome.map_err(|error| error.0))
}
