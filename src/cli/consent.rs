//! Asking before something that cannot be undone.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::ensure;

use super::{exit::Misuse, output::Page, service::Service};
use crate::{
    contract::UpgradeRequest,
    domain::{Scope, Target, text::keyword},
};

#[derive(clap::Args)]
pub struct Consent {
    /// Start without asking
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    /// The service takes any `plan_hash` as proof that a plan was reviewed. One that nobody saw
    /// would let a pipeline that runs again climb a second minor.
    pub fn ensure_repeatable(
        &self,
        request: &UpgradeRequest,
        has_hash: bool,
    ) -> anyhow::Result<()> {
        let moves_only_pools =
            request.node_pools.is_some() || request.scope == Some(Scope::NodePools);
        let is_guarded = has_hash || (request.expect_version.is_some() && !moves_only_pools);
        if self.yes && request.version == Some(Target::NextMinor) && !is_guarded {
            return Err(Misuse(
                "with --yes, next-minor would climb again on every run. Name the version, or give \
                 --plan-hash or (unless only pools move) an expected version",
            )
            .into());
        }
        Ok(())
    }

    pub fn obtain(&self, service: &Service, plan: &Page, question: &str) -> anyhow::Result<()> {
        if self.yes {
            return service.narrate(plan);
        }
        // Beside the question, wherever standard output goes.
        plan.eprint();
        if !stdin().is_terminal() || !stderr().is_terminal() {
            return Err(Misuse(
                "there is no terminal to ask on, so nothing was started. Add --yes to start this plan",
            )
            .into());
        }
        // `Confirm` would leave the cursor hidden after a Ctrl-C.
        let prompt = dialoguer::Input::<String>::new().with_prompt(format!("{question} [y/N]"));
        let answer = prompt.allow_empty(true).interact()?;
        ensure!(matches!(&*keyword(&answer), "y" | "yes"), "declined, so nothing was started");
        Ok(())
    }
}
