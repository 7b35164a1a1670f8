//! A rollout's report. As JSON it is streamed one page of members at a time, so that a request uses the
//! same amount of memory however large the rollout is.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{
        StatusCode,
        header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use futures_util::stream;
use tokio::sync::mpsc;
use tracing::Instrument;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, AppState, Routes, admission::Admitted, extract::PathId};
use crate::{
    app::{self, App},
    contract::{MemberReport, Rollout, RolloutReport},
    domain::{Caller, Name, RolloutId, RolloutWithCounts, may},
    views::Paper,
};

/// A client that reads nothing for this long is disconnected, so that it does not keep one of the
/// limited report permits.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// The bytes that close the `members` array and the report.
const END: &[u8] = b"]}";

pub fn routes() -> Routes {
    (Routes::new().routes(routes!(get_rollout_report)))
        .routes(routes!(get_rollout_report_as_markdown))
        .routes(routes!(get_rollout_report_as_csv))
}

/// Report on a rollout, in Markdown
#[utoipa::path(get, path = "/v1/rollouts/{id}/report.md", tag = "Rollouts", params(("id" = String, Path)),
    responses((status = 200, description = "The report, as a document for a change board.", body = String, content_type = "text/markdown",
        headers(("X-Content-Type-Options" = String, description = "`nosniff`")))))]
async fn get_rollout_report_as_markdown(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<RolloutId>,
    Extension(admitted): Extension<Admitted>,
) -> ApiResult<Response> {
    let write = |report: RolloutReport| Ok(report.markdown());
    paper(&app, &caller, id, &admitted, "text/markdown; charset=utf-8", write).await
}

/// Report on a rollout, in CSV
#[utoipa::path(get, path = "/v1/rollouts/{id}/report.csv", tag = "Rollouts", params(("id" = String, Path)),
    responses((status = 200, description = "A row for each member.", body = String, content_type = "text/csv",
        headers(("X-Content-Type-Options" = String, description = "`nosniff`")))))]
async fn get_rollout_report_as_csv(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<RolloutId>,
    Extension(admitted): Extension<Admitted>,
) -> ApiResult<Response> {
    let write = |report: RolloutReport| report.sheet().csv();
    paper(&app, &caller, id, &admitted, "text/csv; charset=utf-8", write).await
}

/// A paper needs all members at once, so each is kept without the parts that no paper shows.
async fn paper(
    app: &App,
    caller: &Caller<may::Read>,
    id: RolloutId,
    admitted: &Admitted,
    media_type: &'static str,
    write: fn(RolloutReport) -> anyhow::Result<String>,
) -> ApiResult<Response> {
    let _permit = admitted.report_permit().await?;
    let counted = app::rollouts::await_rollout(app, caller, id, Duration::ZERO).await?;
    let stages = counted.rollout.order().stages;
    let (mut members, mut last) = (Vec::new(), None);
    loop {
        let page = app::rollouts::report_page(app, caller, id, last.as_ref()).await?;
        let Some((end, _)) = page.last() else { break };
        last = Some(end.cluster.clone());
        members.extend(page.into_iter().map(|(member, upgrades)| {
            let stage = stages[member.stage].name.clone();
            let mut report = MemberReport::new(member, stage, upgrades);
            for upgrade in &mut report.upgrades {
                (upgrade.checks, upgrade.warnings, upgrade.rollback) = Default::default();
            }
            report
        }));
    }
    let report = RolloutReport { rollout: counted.into(), members };
    match tokio::task::spawn_blocking(move || write(report)).await {
        Ok(Ok(text)) => {
            Ok(([(CONTENT_TYPE, media_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")], text)
                .into_response())
        }
        _ => Err(ApiError::from_status(StatusCode::INTERNAL_SERVER_ERROR)),
    }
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
    let counted = app::rollouts::await_rollout(&app, &caller, id, Duration::ZERO).await?;
    let (sender, receiver) = mpsc::channel(1);
    let send = async move {
        if let Err(error) = send_report(app, caller, counted, sender).await {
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
    counted: RolloutWithCounts,
    sender: mpsc::Sender<Vec<u8>>,
) -> anyhow::Result<()> {
    let send = async |part| {
        sender
            .send_timeout(part, SEND_TIMEOUT)
            .await
            .ok()
            .context("the client stopped reading or disconnected")
    };
    let (id, stages) = (counted.rollout.id, counted.rollout.order().stages);
    let empty = RolloutReport { rollout: Rollout::from(counted), members: Vec::new() };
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
