//! Starting an upgrade or a rollout, and following it to its end.

mod progress;
mod subjects;

use std::{pin::pin, time::Duration};

use anyhow::Context;
use serde_json::Value;

use self::progress::Progress;
pub use self::subjects::Followed;
use super::{
    client::is_outage,
    exit::Exit,
    outages::{create_through_outages, through_outages},
    output::{Page, print_json},
    remote::Format,
    service::{Answer, Service},
    stop_signal,
};
use crate::domain::State;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Following {
    /// Return once it has been accepted
    #[arg(short, long)]
    detach: bool,
}

impl Following {
    pub async fn start<T: Followed>(
        &self,
        service: &Service,
        path: &str,
        body: &Value,
    ) -> anyhow::Result<Exit> {
        let mut told_to_stop = pin!(stop_signal()?);
        let (accepted, noun) =
            (create_through_outages::<Answer<T>>(&service.client, path, body), T::NOUN);
        let unsure = format!("The {noun} may have started. Look with: kratchet {noun}s list");
        let started = tokio::select! {
            biased;
            answer = accepted => answer.map_err(|error| match is_outage(&error) {
                true => error.context(unsure),
                false => error,
            })?,
            () = &mut told_to_stop => {
                Page::of([unsure]).eprint();
                return Ok(Exit::Detached);
            }
        };
        service.narrate(&Page::of([format!("Started {noun} {}.", started.id())]))?;
        if self.detach {
            return service.conclude(&started, &Page::of([how_to_follow(&*started)]));
        }
        follow(service, started, told_to_stop).await
    }
}

pub async fn watch<T: Followed>(service: &Service, subject: Answer<T>) -> anyhow::Result<Exit> {
    follow(service, subject, stop_signal()?).await
}

async fn follow<T: Followed>(
    service: &Service,
    mut latest: Answer<T>,
    told_to_stop: impl Future<Output = ()>,
) -> anyhow::Result<Exit> {
    let goes_on = format!("The {} goes on. {}", T::NOUN, how_to_follow(&*latest));
    let mut progress = Progress::new(service);
    let exit = tokio::select! {
        exit = until_settled(service, &mut latest, &mut progress) => exit,
        () = told_to_stop => Ok(Exit::Detached),
    };
    progress.finish();
    let exit = exit.with_context(|| format!("lost sight of it. {goes_on}\nThe cause"))?;
    match exit {
        Exit::Detached => Page::of([format!("Detached. {goes_on}")]).eprint(),
        _ => service.narrate(&latest.ending())?,
    }
    if service.format == Format::Json {
        print_json(&latest)?;
    }
    Ok(exit)
}

async fn until_settled<T: Followed>(
    service: &Service,
    latest: &mut Answer<T>,
    progress: &mut Progress<'_>,
) -> anyhow::Result<Exit> {
    let path = latest.path()?;
    loop {
        progress.update(&latest.parts(), latest.hold())?;
        match latest.state() {
            State::Succeeded => return Ok(Exit::Done),
            State::Failed | State::Cancelled => return Ok(Exit::Failed),
            State::NeedsAttention => return Ok(Exit::NeedsAttention),
            State::Queued | State::Running | State::Waiting | State::Paused => {}
        }
        tokio::time::sleep(INTERVAL).await;
        let look = || service.client.get::<Answer<T>>(&path);
        *latest = through_outages(look, |notice| progress.warn(&notice)).await?;
    }
}

fn how_to_follow<T: Followed>(subject: &T) -> String {
    format!("Follow it with: kratchet {}s watch {}", T::NOUN, subject.id())
}
