//! `kratchet events`.

use crate::{
    cli::{exit::Exit, service::Service},
    contract::Event,
};

#[derive(clap::Args)]
pub struct Options {
    /// Only the events of this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only the events of this upgrade
    #[arg(long, value_name = "ID")]
    upgrade: Option<String>,
    /// Only the events of this rollout
    #[arg(long, value_name = "ID")]
    rollout: Option<String>,
}

pub async fn run(service: &Service, options: Options) -> anyhow::Result<Exit> {
    let filters = [
        ("cluster", options.cluster.as_deref()),
        ("upgrade", options.upgrade.as_deref()),
        ("rollout", options.rollout.as_deref()),
    ];
    service.list::<Event>("/v1/events", &filters).await
}
