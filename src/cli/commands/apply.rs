//! `kratchet apply`: creates or replaces calendar rules and policies from a file.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::rules::Rule;
use crate::{
    cli::{
        documents::{Source, typed},
        exit::Exit,
        output::Page,
        service::{Answer, Service},
    },
    contract::{
        Freeze, Policy, Protection, PutFreeze, PutPolicy, PutProtection, PutVersionBlock,
        PutWindow, RuleRecord, VersionBlock, Window,
    },
    domain::{Name, text::quoted},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// Check the file, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Document {
    kind: String,
    name: Name,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

struct Put {
    path: String,
    body: Value,
}

impl Put {
    fn checked(document: &Value) -> anyhow::Result<Self> {
        let Document { kind, name, fields } = typed(document)?;
        let body = Value::Object(fields);
        let (collection, invalid) = match &*kind.trim().to_lowercase().replace(['-', '_'], "") {
            "window" => (Window::PATH, typed::<PutWindow>(&body)?.into_rule(&name).err()),
            "freeze" => (Freeze::PATH, typed::<PutFreeze>(&body)?.into_rule(&name).err()),
            "protection" => {
                (Protection::PATH, typed::<PutProtection>(&body)?.into_rule(&name).err())
            }
            "versionblock" => {
                (VersionBlock::PATH, typed::<PutVersionBlock>(&body)?.into_rule(&name).err())
            }
            "policy" => (Policy::PATH, typed::<PutPolicy>(&body)?.into_rule(&name).err()),
            _ => bail!(
                "the kind {} is not one of: window, freeze, protection, version-block, policy",
                quoted(&kind)
            ),
        };
        if let Some(invalid) = invalid {
            bail!("{}: {}", invalid.pointer, invalid.detail);
        }
        Ok(Self { path: format!("{collection}/{name}"), body })
    }

    fn subject(&self) -> &str {
        self.path.trim_start_matches("/v1/")
    }
}

pub async fn run(service: &Service, Options { source, dry_run }: Options) -> anyhow::Result<Exit> {
    // Validate every document before sending any, so that a typo does not leave the file half
    // applied.
    let mut puts: Vec<Put> = Vec::new();
    for (document, number) in source.all()?.iter().zip(1..) {
        let place = || format!("{}, document {number}", source.name());
        let put = Put::checked(document).with_context(place)?;
        let is_new = puts.iter().all(|earlier| earlier.path != put.path);
        ensure!(is_new, "{}: {} is given twice", place(), put.subject());
        puts.push(put);
    }
    let mut applied = Vec::new();
    for put in &puts {
        let subject = put.subject();
        if dry_run {
            service.print_progress(&Page::of([format!("Would apply {subject}.")]))?;
            continue;
        }
        let answer = service.client.put(&put.path, &put.body).await;
        let rule: Answer<RuleRecord> = answer.with_context(|| format!("cannot apply {subject}"))?;
        let line = format!("Applied {subject}. Clusters that it matches: {}.", rule.matches);
        service.print_progress(&Page::of([line]))?;
        applied.push(rule);
    }
    service.print_result(&json!({"items": applied}), &Page::default())
}
