//! `kratchet terraform check`: finds the changes in a Terraform plan that would harm a cluster.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context;
use serde_json::json;

use super::registered;
use crate::{
    cli::{
        exit::Exit,
        output,
        remote::{self, Format, Remote},
    },
    domain::text::printable,
    terraform::{self, Finding, Level},
};

#[derive(clap::Args)]
pub struct Options {
    /// A file with the output of `terraform show -json tfplan`, or - for standard input
    plan: PathBuf,
    /// A resource or a module that is meant to be destroyed or replaced; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    allow_destroy: Vec<String>,
    /// Do not call the service, even if KRATCHET_URL is set
    #[arg(long)]
    offline: bool,
}

pub async fn run(remote: &Remote, options: Options) -> anyhow::Result<Exit> {
    let bytes = remote::read(&options.plan, terraform::LARGEST_FILE)?;
    let changes =
        terraform::read_plan(&bytes).with_context(|| options.plan.display().to_string())?;
    let mut live: BTreeMap<_, _> =
        changes.iter().filter_map(|it| it.cluster()).map(|it| (it, None)).collect();
    let is_online = remote.has_url() && !options.offline;
    if is_online {
        let client = remote.client()?;
        for (cluster, known) in &mut live {
            *known = registered(&client, cluster).await.context(
                "cannot compare the plan with live clusters (use --offline to skip the comparison)",
            )?;
        }
    }
    let review = |change: &terraform::Change| {
        let known = change.cluster().and_then(|it| live[&it].as_ref());
        terraform::review(change, known, &options.allow_destroy)
    };
    let findings: Vec<_> = changes.iter().flat_map(review).collect();
    let dangers = findings.iter().filter(|it| it.level == Level::Danger).count();
    let (clusters, compared) = (live.len(), live.values().flatten().count());

    if remote.output == Format::Json {
        output::print_json(
            &json!({"safe_to_apply": dangers == 0, "clusters": clusters, "compared": compared, "findings": findings}),
        )?;
    } else {
        findings.iter().for_each(print);
        let verdict = if dangers == 0 {
            "Safe to apply".to_owned()
        } else {
            format!("Not safe to apply. Dangers: {dangers}")
        };
        let comparison = if is_online {
            format!(", of which Kratchet knows {compared}")
        } else {
            ", not compared with live ones".to_owned()
        };
        println!("{verdict}. Existing clusters in the plan: {clusters}{comparison}.");
    }
    Ok(if dangers == 0 { Exit::Done } else { Exit::Blocked })
}

fn print(finding: &Finding) {
    let label = match finding.level {
        Level::Danger => finding.code.to_uppercase(),
        Level::Allowed => format!("allowed {}", finding.code),
        Level::Note => "note".to_owned(),
    };
    println!("{label}: {}\n  {}", printable(&finding.address), printable(&finding.message));
    for request in &finding.instead {
        let cluster = finding.cluster.as_deref().unwrap_or("{name}");
        println!(
            "  In place: {}",
            printable(&format!("POST /v1/clusters/{cluster}/upgrades {request}"))
        );
    }
    println!();
}
