//! Starts an upgrade or a rollout, and shows its progress until it ends or needs attention.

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

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Following {
    /// Exit as soon as the service has accepted the request, without following its progress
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
        let mut stop_requested = pin!(stop_signal()?);
        let (accepted, noun) =
            (create_through_outages::<Answer<T>>(&service.client, path, body), T::NOUN);
        let may_have_started =
            format!("The {noun} may have started. Check with: kratchet {noun}s list");
        let started = tokio::select! {
            biased;
            answer = accepted => answer.map_err(|error| {
                if is_outage(&error) { error.context(may_have_started) } else { error }
            })?,
            () = &mut stop_requested => {
                Page::of([may_have_started]).eprint();
                return Ok(Exit::Detached);
            }
        };
        service.print_progress(&Page::of([format!("Started {noun} {}.", started.id())]))?;
        if self.detach {
            return service.print_result(&started, &Page::of([how_to_follow(&*started)]));
        }
        follow(service, started, stop_requested).await
    }
}

pub async fn watch<T: Followed>(service: &Service, subject: Answer<T>) -> anyhow::Result<Exit> {
    follow(service, subject, stop_signal()?).await
}

async fn follow<T: Followed>(
    service: &Service,
    mut latest: Answer<T>,
    stop_requested: impl Future<Output = ()>,
) -> anyhow::Result<Exit> {
    let still_running =
        format!("The {} continues in the background. {}", T::NOUN, how_to_follow(&*latest));
    let mut progress = Progress::new(service);
    let exit = tokio::select! {
        exit = poll_until_exit(service, &mut latest, &mut progress) => exit,
        () = stop_requested => Ok(Exit::Detached),
    };
    progress.finish();
    let exit = exit.with_context(|| {
        format!("cannot follow the progress any longer. {still_running}\nThe cause")
    })?;
    match exit {
        Exit::Detached => Page::of([format!("Detached. {still_running}")]).eprint(),
        _ => service.print_progress(&latest.final_message())?,
    }
    if service.format == Format::Json {
        print_json(&latest)?;
    }
    Ok(exit)
}

async fn poll_until_exit<T: Followed>(
    service: &Service,
    latest: &mut Answer<T>,
    progress: &mut Progress<'_>,
) -> anyhow::Result<Exit> {
    let path = latest.path()?;
    loop {
        progress.update(&latest.parts(), latest.wait_message())?;
        match latest.state() {
            State::Succeeded => return Ok(Exit::Done),
            State::Failed | State::Cancelled => return Ok(Exit::Failed),
            State::NeedsAttention => return Ok(Exit::NeedsAttention),
            State::Queued | State::Running | State::Waiting | State::Paused => {}
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        let poll = || service.client.get::<Answer<T>>(&path);
        *latest = through_outages(poll, |notice| progress.warn(&notice)).await?;
    }
}

fn how_to_follow<T: Followed>(subject: &T) -> String {
    format!("Follow it with: kratchet {}s watch {}", T::NOUN, subject.id())
}
