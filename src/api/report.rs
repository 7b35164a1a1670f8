//! A rollout's report. It is sent a page of members at a time, so that a reader costs the same
//! memory whatever the rollout's size.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Extension,
    body::Body,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use tokio::sync::mpsc;
use tracing::Instrument;
use utoipa_axum::routes;

use super::{Answer, AppState, Routes, admission::Admitted, extract::Named};
use crate::{
    app::App,
    contract::{MemberReport, Rollout, RolloutReport},
    domain::{Caller, Name, RolloutId, Tally, may},
};

/// A reader that takes nothing for this long loses its report, so that it cannot keep its place.
const STALLED_READER: Duration = Duration::from_secs(30);
const END: &[u8] = b"]}";

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_rollout_report))
}

/// Report on a rollout
///
/// Who asked, approved, overrode, waived, skipped and raised a budget; versions before and after;
/// and the vendors' operation ids.
#[utoipa::path(get, path = "/v1/rollouts/{id}/report", tag = "Rollouts", params(("id" = String, Path)),
    responses(
        (status = 200, description = "The whole report, as of now.", body = RolloutReport),
        (status = 503, description = "`overloaded`: a replica sends 16 reports at once, and another waits 10 s for its turn."),
    ))]
async fn get_rollout_report(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<RolloutId>,
    Extension(admitted): Extension<Admitted>,
) -> Answer<Response> {
    let place = admitted.place_to_report().await?;
    let tally = app.await_rollout(&caller, id, Duration::ZERO).await?;
    let (sender, receiver) = mpsc::channel(1);
    let send = async move {
        if let Err(error) = send_report(app, caller, tally, sender).await {
            tracing::warn!(error = format!("{error:#}"), "a report was broken off");
        }
        drop(place);
    };
    tokio::spawn(send.in_current_span());

    // An error resets the connection, so that a report which was broken off never looks whole.
    let parts = stream::try_unfold(Some(receiver), async |receiver| {
        let Some(mut receiver) = receiver else { return anyhow::Ok(None) };
        let part: Vec<u8> = receiver.recv().await.context("the report was broken off")?;
        let rest = (part != END).then_some(receiver);
        Ok(Some((part, rest)))
    });
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(parts)).into_response())
}

async fn send_report(
    app: Arc<App>,
    caller: Caller<may::Read>,
    tally: Tally,
    sender: mpsc::Sender<Vec<u8>>,
) -> anyhow::Result<()> {
    let send = async |part| {
        sender
            .send_timeout(part, STALLED_READER)
            .await
            .ok()
            .context("its reader has stalled or left")
    };
    let (id, stages) = (tally.rollout.id, tally.rollout.order().stages);
    let empty = RolloutReport { rollout: Rollout::from(tally), members: Vec::new() };
    let empty = serde_json::to_vec(&empty)?;
    send(empty.strip_suffix(END).context("a report ends with its members")?.to_vec()).await?;

    let mut last: Option<Name> = None;
    loop {
        let mut part = Vec::new();
        for (member, upgrades) in app.report_page(&caller, id, last.as_ref()).await? {
            part.extend(last.replace(member.cluster.clone()).map(|_| b','));
            let stage = stages[member.stage].name.clone();
            serde_json::to_writer(&mut part, &MemberReport::new(member, stage, upgrades))?;
        }
        if part.is_empty() {
            return send(END.to_vec()).await;
        }
        send(part).await?;
    }
}
