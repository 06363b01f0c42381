//! FEs and BEs join and leave.

use std::fmt;

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::engine::Frontend;
use crate::env::{Capability, Role};
use crate::fault::active::Claim;
use crate::fault::capabilities::{FaultCapabilities, FaultRequirements};
use crate::fault::context::FaultContext;
use crate::fault::definition::{Entry, Fault, FaultKind, FaultPlan};
use crate::fault::execution::FaultExecution;
use crate::fault::syntax::{Arguments, Key, define_keywords};
use crate::input::BadInput;

const ADD: Key<Tier> = Key::from_text("add", "Adds a Doris node.");
const REMOVE: Key<Tier> = Key::from_text("remove", "Removes the newest Doris node of this kind.");

pub(super) const ADD_KIND: FaultKind = FaultKind {
    key: ADD.definition,
    options: &[],
    parse: |arguments| Ok(parse_scale(arguments, &ADD, Operation::Add)),
};

pub(super) const REMOVE_KIND: FaultKind = FaultKind {
    key: REMOVE.definition,
    options: &[],
    parse: |arguments| Ok(parse_scale(arguments, &REMOVE, Operation::Remove)),
};

fn parse_scale(arguments: &mut Arguments, key: &Key<Tier>, operation: Operation) -> Entry {
    let tier = arguments.take_subject(key);
    arguments.schedule_fault(Scale { operation, tier })
}

define_keywords! {
    /// A kind of Doris node.
    enum Tier {
        #[value(alias = "frontend")]
        Fe,
        #[value(alias = "backend")]
        Be,
    }
}

#[derive(Debug, PartialEq)]
enum Operation {
    Add,
    Remove,
}

#[derive(Debug, PartialEq)]
struct Scale {
    operation: Operation,
    tier: Tier,
}

impl Scale {
    fn get_role(&self) -> Role {
        match self.tier {
            Tier::Fe => Role::Frontend,
            Tier::Be => Role::Backend,
        }
    }

    async fn add_server(&self, context: &FaultContext<'_>) -> Result<()> {
        context.env.add(self.get_role()).await?;
        if self.tier == Tier::Fe {
            context.get_proxy()?.add_frontend(get_newest_frontend(context)?);
        }
        Ok(())
    }

    async fn remove_server(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let context = execution.get_context();
        let newest_member = context.env.members(self.get_role()).pop();
        let newest_member = newest_member.with_context(|| format!("there is no {}", self.tier))?;
        match self.tier {
            Tier::Fe => context.get_proxy()?.remove_frontend(&get_newest_frontend(context)?),
            // A BE is not decommissioned until its open loads have ended.
            Tier::Be => execution.release_holds(),
        }
        context.env.remove(newest_member).await
    }
}

fn get_newest_frontend(context: &FaultContext) -> Result<Frontend> {
    context.env.doris().frontends.pop().context("there is no FE")
}

impl fmt::Display for Scale {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.operation {
            Operation::Add => write!(formatter, "add {}", self.tier),
            Operation::Remove => write!(formatter, "remove {}", self.tier),
        }
    }
}

#[async_trait]
impl Fault for Scale {
    fn get_claim(&self) -> Option<Claim> {
        Some(Claim::Resource("cluster membership".to_owned()))
    }

    fn get_added_role(&self) -> Option<Role> {
        (self.operation == Operation::Add).then(|| self.get_role())
    }

    fn get_requirements(&self) -> FaultRequirements {
        // A pipeline that was given fixed addresses reaches new nodes only through the proxy.
        FaultRequirements {
            links: true,
            ..FaultRequirements::default()
        }
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_environment(Capability::Scale(self.get_role()))
    }

    fn check_plan(&self, plan: &FaultPlan) -> Result<(), BadInput> {
        let repeat_count = plan.list_faults::<Self>().filter(|fault| *fault == self).count();
        if self.operation == Operation::Remove && repeat_count >= plan.count_servers(self.get_role()) {
            return Err(BadInput(format!("it would leave no {}", self.tier)));
        }
        Ok(())
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let start = execution.read_clock();
        match self.operation {
            Operation::Add => self.add_server(execution.get_context()).await?,
            Operation::Remove => self.remove_server(execution).await?,
        }
        execution.record_fired(start);
        Ok(())
    }
}
