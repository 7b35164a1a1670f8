//! A rollout's report. It is streamed one page of members at a time, so that a request uses the
//! same amount of memory however large the rollout is.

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

use super::{ApiResult, AppState, Routes, admission::Admitted, extract::PathId};
use crate::{
    app::{self, App},
    contract::{MemberReport, Rollout, RolloutReport},
    domain::{Caller, Name, RolloutId, RolloutWithCounts, may},
};

/// A client that reads nothing for this long is disconnected, so that it does not keep one of the
/// limited report permits.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// The bytes that close the `members` array and the report.
const END: &[u8] = b"]}";

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_rollout_report))
}

/// Report on a rollout
///
/// The report says who requested, approved, overrode, waived, skipped and raised a failure budget.
/// For each member it gives the versions before and after, and the vendor's operation ids.
#[utoipa::path(get, path = "/v1/rollouts/{id}/report", tag = "Rollouts", params(("id" = String, Path)),
    responses(
        (status = 200, description = "The whole report, as of now.", body = RolloutReport),
        (status = 503, description = "`overloaded`: this replica is already sending 16 reports, and none finished within 10 seconds."),
    ))]
async fn get_rollout_report(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<RolloutId>,
    Extension(admitted): Extension<Admitted>,
) -> ApiResult<Response> {
    let permit = admitted.report_permit().await?;
    let tally = app::rollouts::await_rollout(&app, &caller, id, Duration::ZERO).await?;
    let (sender, receiver) = mpsc::channel(1);
    let send = async move {
        if let Err(error) = send_report(app, caller, tally, sender).await {
            tracing::warn!(
                error = format!("{error:#}"),
                "could not finish sending a rollout report"
            );
        }
        drop(permit);
    };
    tokio::spawn(send.in_current_span());

    // An error in this stream resets the connection, so that a client cannot mistake a truncated
    // report for a complete one.
    let parts = stream::try_unfold(Some(receiver), async |receiver| {
        let Some(mut receiver) = receiver else { return anyhow::Ok(None) };
        let part: Vec<u8> =
            receiver.recv().await.context("the report ended before it was complete")?;
        let rest = (part != END).then_some(receiver);
        Ok(Some((part, rest)))
    });
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(parts)).into_response())
}

async fn send_report(
    app: Arc<App>,
    caller: Caller<may::Read>,
    tally: RolloutWithCounts,
    sender: mpsc::Sender<Vec<u8>>,
) -> anyhow::Result<()> {
    let send = async |part| {
        sender
            .send_timeout(part, SEND_TIMEOUT)
            .await
            .ok()
            .context("the client stopped reading or disconnected")
    };
    let (id, stages) = (tally.rollout.id, tally.rollout.order().stages);
    let empty = RolloutReport { rollout: Rollout::from(tally), members: Vec::new() };
    let empty = serde_json::to_vec(&empty)?;
    send(
        empty
            .strip_suffix(END)
            .context("the report's JSON does not end with its members array")?
            .to_vec(),
    )
    .await?;

    let mut last: Option<Name> = None;
    loop {
        let mut part = Vec::new();
        for (member, upgrades) in
            app::rollouts::report_page(&app, &caller, id, last.as_ref()).await?
        {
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
