//! SHOW FRONTENDS and SHOW BACKENDS.

use super::grid::Grid;
use super::session::VERSION;
use crate::rpc::{NodeName, Role};
use crate::store::State;
use crate::value::time;

const NO_HEARTBEAT: &str = "java.net.ConnectException: Connection refused";

impl State {
    pub(super) fn show_frontends(&self, connected: NodeName) -> Grid {
        let mut grid = Grid::new(
            "Name Host EditLogPort HttpPort QueryPort RpcPort ArrowFlightSqlPort Role IsMaster ClusterId Join Alive \
             ReplayedJournalId LastStartTime LastHeartbeat IsHelper ErrMsg Version CurrentConnected",
        );
        for (name, role) in &self.cluster.frontends {
            let presence = self.cluster.presence(Role::Frontend, *name);
            let alive = self.cluster.is_alive(Role::Frontend, *name);
            let is_master = self.cluster.master == Some(*name);
            #[rustfmt::skip]
            grid.push(&[
                &format!("fe_{}_{}", name.ip(), name.port()), &name.ip(), &name.port(),
                &presence.map_or(0, |presence| presence.process.http_port),
                &presence.and_then(|presence| presence.process.query_port).unwrap_or(0), &0, &-1,
                &format!("{role:?}").to_uppercase(), &is_master, &1, &presence.is_some(), &alive, &0,
                &presence.map(|presence| &presence.started), &alive.then(time::now), &is_master,
                &if alive { "" } else { NO_HEARTBEAT }, &VERSION, &if *name == connected { "Yes" } else { "No" },
            ]);
        }
        grid
    }

    pub(super) fn show_backends(&self) -> Grid {
        let mut grid = Grid::new(
            "BackendId Host HeartbeatPort BePort HttpPort BrpcPort ArrowFlightSqlPort LastStartTime LastHeartbeat Alive \
             SystemDecommissioned TabletNum DataUsedCapacity TrashUsedCapacity AvailCapacity TotalCapacity UsedPct \
             MaxDiskUsedPct RemoteUsedCapacity Tag ErrMsg Version Status HeartbeatFailureCounter NodeRole",
        );
        for backend in &self.cluster.backends {
            let presence = self.cluster.presence(Role::Backend, backend.name);
            let alive = self.cluster.is_alive(Role::Backend, backend.name);
            // Clients wait for a capacity above zero; the figure itself means nothing.
            let (capacity, nothing) = (if presence.is_some() { "1.000 TB" } else { "0.000 " }, "0.000 ");
            #[rustfmt::skip]
            grid.push(&[
                &backend.id, &backend.name.ip(), &backend.name.port(), &-1,
                &presence.map_or(-1, |presence| i32::from(presence.process.http_port)), &-1, &-1,
                &presence.map(|presence| &presence.started), &alive.then(time::now), &alive, &backend.decommissioned,
                &self.catalog.versions_on(backend.id).count(), &nothing, &nothing, &capacity, &capacity,
                &"0.00 %", &"0.00 %", &nothing, &r#"{"location" : "default"}"#, &if alive { "" } else { NO_HEARTBEAT },
                &VERSION, &"{}", &u8::from(!alive), &"mix",
            ]);
        }
        grid
    }
}
