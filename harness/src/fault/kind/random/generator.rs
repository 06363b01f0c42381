//! The distribution of random faults.
//!
//! Users repeat a failure by its seed, so the weights and the order of the calls to the generator must not change.

use std::any::Any;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::env::NodeId;
use crate::fault::definition::{Fault, RandomFaults, ScheduledFault};
use crate::fault::kind::deliver_late::DeliverLate;
use crate::fault::kind::disconnect::{Cut, Disconnect};
use crate::fault::kind::doris::{DorisFault, Limit, SimulatedFault};
use crate::fault::kind::impair::Impair;
use crate::fault::kind::kafka::{Action, KafkaOperation};
use crate::fault::kind::lifecycle::{Kill, Pause, Restart};
use crate::fault::kind::lose_reply::LoseReply;
use crate::fault::kind::source::{SourceFault, SourceOperation};
use crate::fault::kind::throttle::Throttle;
use crate::fault::link::LinkName;
use crate::fault::node::FaultTarget;
use crate::fault::proxy::{DisconnectMode, Impairment};
use crate::fault::trigger::{FaultDuration, Phase, Trigger};
use crate::model::KafkaClient;

/// Separates these draws from the workload's, which come from the same seed.
const FIRST_STREAM: u64 = 0xFA17 << 32;
/// The share of the faults that concern Kafka or one stage, in a pipeline that has Kafka.
const KAFKA_SHARE: f64 = 0.4;
const LOAD_FAULTS: [DorisFault; 7] = [
    DorisFault::PublishTimeout,
    DorisFault::LostReply,
    DorisFault::HiddenCommit,
    DorisFault::RetriedBegin,
    DorisFault::StuckPrepare,
    DorisFault::TooManyVersions,
    DorisFault::TxnLimit,
];

pub(super) struct FaultGenerator {
    pub rng: ChaCha8Rng,
    pub random: RandomFaults,
    /// The source, then the FEs and BEs.
    servers: Vec<FaultTarget>,
    /// `None` if the pipeline has no Kafka, and empty if the environment does not manage the brokers.
    pub brokers: Option<Vec<NodeId>>,
}

impl FaultGenerator {
    pub fn new(random: RandomFaults, seed: u64, entry_index: u64, doris_nodes: &[NodeId]) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(FIRST_STREAM + entry_index);
        let mut servers = vec![FaultTarget::SOURCE];
        servers.extend(doris_nodes.iter().copied().map(FaultTarget::Server));
        Self {
            rng,
            random,
            servers,
            brokers: None,
        }
    }

    /// One fault in each equal slot of the interval. A fault may outlast its slot, so some overlap.
    pub fn draw_faults(&mut self, is_supported: impl Fn(&dyn Fault) -> bool) -> Vec<ScheduledFault> {
        let mut faults = Vec::new();
        for slot in 0..self.random.count {
            let at = self.draw_offset(slot, self.random.count);
            let mut fault = self.draw_fault();
            // Link faults are always supported, so this ends.
            while !is_supported(&*fault) {
                fault = self.draw_fault();
            }
            let when = self.draw_phase(&*fault);
            let trigger = Trigger { at, when };
            faults.push(ScheduledFault { trigger, fault });
        }
        faults
    }

    pub fn draw_offset(&mut self, slot: u32, slot_count: u32) -> Duration {
        let fraction = (f64::from(slot) + self.rng.random::<f64>()) / f64::from(slot_count);
        self.random.start + self.random.length.mul_f64(fraction)
    }

    fn draw_fault(&mut self) -> Arc<dyn Fault> {
        if let Some(brokers) = self.brokers.clone()
            && self.rng.random_bool(KAFKA_SHARE)
        {
            return self.draw_kafka_fault(&brokers);
        }
        let duration = self.draw_duration();
        let link = self.choose_one(&[LinkName::for_source(), LinkName::for_doris()]);
        let load_count = NonZeroU64::MIN.saturating_add(self.rng.random_range(0..3));
        let simulate_fault = |keyword, limit| Arc::new(SimulatedFault { keyword, limit });
        match self.rng.random_range(0..30) {
            0..5 => self.draw_stage_kill(FaultTarget::for_pipeline()),
            5 => Arc::new(Restart {
                node: FaultTarget::for_pipeline(),
            }),
            6..9 => Arc::new(Kill {
                node: self.draw_server(),
                downtime: duration,
            }),
            9..11 => Arc::new(Pause {
                node: self.draw_node(),
                duration,
            }),
            11 => Arc::new(Throttle {
                node: self.draw_node(),
                percent: self.rng.random_range(5..50),
                duration,
            }),
            index @ 12..19 => self.draw_link_fault(index - 12, link, duration),
            19..21 => Arc::new(LoseReply {
                link: LinkName::for_doris(),
                load_count,
            }),
            21..23 => Arc::new(DeliverLate {
                link: LinkName::for_doris(),
            }),
            23 => Arc::new(SourceOperation(SourceFault::RotateLog)),
            24..28 => simulate_fault(self.choose_one(&LOAD_FAULTS), Limit::Loads(load_count)),
            28 => simulate_fault(DorisFault::ExpireLabels, Limit::ONCE),
            _ => simulate_fault(DorisFault::RemoveTombstones, Limit::ONCE),
        }
    }

    /// More partitions, expired records and a poison message are left out, since a correct pipeline may stop at them.
    fn draw_kafka_fault(&mut self, brokers: &[NodeId]) -> Arc<dyn Fault> {
        let duration = self.draw_duration();
        let client = self.choose_one(&KafkaClient::ALL);
        let stage = FaultTarget::for_stage(client);
        let broker = brokers.choose(&mut self.rng).copied().map(FaultTarget::Server);
        match (self.rng.random_range(0..18), broker) {
            (index @ 0..7, _) => self.draw_link_fault(index, LinkName::for_kafka(client, None), duration),
            (7..9, _) => Arc::new(KafkaOperation::new(Action::Rebalance(duration))),
            (9..11, _) => Arc::new(KafkaOperation::new(Action::RewindOffsets)),
            (11..13, Some(node)) => Arc::new(Kill {
                node,
                downtime: duration,
            }),
            (13, Some(node)) => Arc::new(Pause { node, duration }),
            (14, _) => Arc::new(Pause { node: stage, duration }),
            _ => self.draw_stage_kill(stage),
        }
    }

    /// `index` is from 0 to 6, and selects the kind.
    fn draw_link_fault(&mut self, index: i32, link: LinkName, duration: FaultDuration) -> Arc<dyn Fault> {
        let impairment = match index {
            0 => Impairment::Delay(self.draw_milliseconds(20..300)),
            1 => Impairment::Bandwidth(self.draw_bytes_per_second()),
            2 => Impairment::BlackHole,
            3..5 => {
                let mode = DisconnectMode::Reset;
                return Arc::new(Disconnect { link, mode });
            }
            _ => {
                let after_bytes = self.rng.random_range(0..20_000);
                return Arc::new(Cut { link, after_bytes });
            }
        };
        Arc::new(Impair {
            link,
            impairment,
            duration,
        })
    }

    fn draw_stage_kill(&mut self, node: FaultTarget) -> Arc<dyn Fault> {
        let downtime = FaultDuration::For(self.draw_milliseconds(0..400));
        Arc::new(Kill { node, downtime })
    }

    fn draw_duration(&mut self) -> FaultDuration {
        FaultDuration::For(self.draw_milliseconds(100..900))
    }

    /// Faults that interrupt the pipeline are often triggered by a phase.
    fn draw_phase(&mut self, fault: &dyn Any) -> Option<Phase> {
        let phases = [
            None,
            Some(Phase::MidTransaction),
            Some(Phase::BeforeReply),
            self.random.includes_ddl.then_some(Phase::DuringDdl),
        ];
        let is_interruption = fault.is::<Kill>() || fault.is::<Disconnect>();
        self.choose_one(&phases).filter(|_| is_interruption)
    }

    fn draw_server(&mut self) -> FaultTarget {
        self.choose_one(&self.servers.clone())
    }

    fn draw_node(&mut self) -> FaultTarget {
        self.choose_one(&[&[FaultTarget::for_pipeline()], &self.servers[..]].concat())
    }

    fn draw_milliseconds(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.rng.random_range(range))
    }

    fn draw_bytes_per_second(&mut self) -> NonZeroU64 {
        NonZeroU64::MIN.saturating_add(self.rng.random_range(5..100) * 1000 - 1)
    }

    pub fn choose_one<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).expect("`choices` is not empty").clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: RandomFaults = RandomFaults {
        count: 200,
        start: Duration::from_secs(1),
        length: Duration::from_secs(9),
        includes_ddl: false,
    };

    fn draw_faults(seed: u64, entry_index: u64, is_supported: fn(&dyn Fault) -> bool) -> Vec<ScheduledFault> {
        FaultGenerator::new(RANDOM, seed, entry_index, &[NodeId::Backend(1)]).draw_faults(is_supported)
    }

    fn format_draw(seed: u64, entry_index: u64) -> String {
        let faults = draw_faults(seed, entry_index, |_| true);
        let format_fault = |scheduled: &ScheduledFault| format!("{} {scheduled}\n", scheduled.trigger.at.as_micros());
        faults.iter().map(format_fault).collect()
    }

    #[test]
    fn the_seed_and_the_entry_decide_the_faults() {
        assert_eq!(format_draw(1, 0), format_draw(1, 0));
        assert_ne!(format_draw(1, 0), format_draw(2, 0));
        assert_ne!(format_draw(1, 0), format_draw(1, 1));
    }

    /// Users repeat a failure by its seed. If this fails, restore the distribution; do not update the names.
    #[test]
    fn the_faults_of_a_seed_are_pinned() {
        let random = RandomFaults {
            count: 24,
            includes_ddl: true,
            ..RANDOM
        };
        let mut generator = FaultGenerator::new(random, 7, 0, &[NodeId::Frontend(1), NodeId::Backend(1)]);

        let faults = generator.draw_faults(|_| true);

        let names = Vec::from_iter(faults.iter().map(ScheduledFault::to_string));
        for expected in [
            "lose 2 loads' replies",
            "cut source link after 19001B",
            "restart pipeline",
            "kill source (mid-transaction)",
            "delay doris link by 54ms",
            "source rotate-log",
            "delay source link by 72ms",
            "throttle fe1 to 12%",
            "throttle fe1 to 17%",
        ] {
            assert!(names.contains(&expected.to_owned()), "`{expected}` is not in {names:?}");
        }
    }

    #[test]
    fn recoverable_kafka_faults_are_drawn_only_with_kafka() {
        let mut generator = FaultGenerator::new(RANDOM, 1, 0, &[]);
        generator.brokers = Some(vec![NodeId::Broker(1)]);

        let faults = generator.draw_faults(|_| true);

        let names = Vec::from_iter(faults.iter().map(|scheduled| scheduled.fault.to_string()));
        for expected in [
            "kafka rebalance",
            "kafka rewind-offsets",
            "kill kafka1",
            "kill capture",
            "kill apply",
            "reset capture->kafka link",
            "reset kafka->apply link",
        ] {
            assert!(names.iter().any(|name| name == expected), "{expected}");
        }
        assert!(!format_draw(1, 0).contains("kafka"));
    }

    #[test]
    fn only_supported_faults_are_drawn_and_all_start_in_the_interval() {
        let faults = draw_faults(1, 0, |fault| fault.get_node().is_none());

        assert_eq!(faults.len(), 200);
        for ScheduledFault { trigger, fault } in faults {
            assert_eq!(fault.get_node(), None);
            assert!((1..10).contains(&trigger.at.as_secs()));
        }
    }
}
