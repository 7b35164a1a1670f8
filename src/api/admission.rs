//! Admission control: refuses a request quickly with 503 when the replica is overloaded or the
//! database is down, and applies the request timeout.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    extract::{Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};
use secrecy::ExposeSecret;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use super::{
    ApiError, ApiResult,
    access::Bearer,
    extract::MAX_WAIT,
    slots::{Slot, Slots},
};
use crate::app::{self, App};

const MAX_STREAM_READS: usize = 2;
const MAX_REPORTS: usize = 16;
const REPORT_QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TOKEN_LOOKUPS: usize = 8;
const TOKEN_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most concurrent requests. Long polls and event streams each have a separate limit of the
    /// same size.
    pub at_once: usize,
    /// How long a request may take. A long poll gets 5 minutes more.
    pub time: Duration,
}

pub struct Admission {
    app: Arc<App>,
    limits: Limits,
    working: Arc<Slots>,
    /// Long polls (`?wait=`) have their own slots, so that callers who are only waiting for an
    /// upgrade cannot prevent anyone from pausing it.
    waiting: Arc<Slots>,
    streaming: Arc<Slots>,
    /// Limits the token lookups that decide who may use a reserved slot, so that invalid tokens
    /// cannot flood Postgres during overload.
    lookups: Semaphore,
    hasher: RandomState,
    /// Limits how many event streams query at once. One new event wakes every stream, and together
    /// they would take every connection of the pool for lists.
    stream_reads: Semaphore,
    reporting: Arc<Semaphore>,
}

/// Attached to each admitted request. It gives the handler its deadlines.
#[derive(Clone)]
pub struct Admitted {
    admission: Arc<Admission>,
    at: Instant,
}

impl Admitted {
    /// When a request should hand its remaining work to the background workers. That leaves a
    /// quarter of the request timeout for storing the work and responding.
    pub fn handover_deadline(&self) -> Instant {
        self.at + self.admission.limits.time * 3 / 4
    }

    /// When a request that cannot hand over its work should give up. That is just before the
    /// request timeout, so that it can return its own, more helpful error.
    pub fn final_deadline(&self) -> Instant {
        self.at + self.admission.limits.time * 19 / 20
    }

    /// Waits for a permit to send a report. Hold it until the whole body has been sent, which is
    /// after the handler has returned.
    pub async fn report_permit(&self) -> ApiResult<OwnedSemaphorePermit> {
        let permit =
            timeout(REPORT_QUEUE_TIMEOUT, self.admission.reporting.clone().acquire_owned());
        permit.await.ok().and_then(Result::ok).ok_or_else(|| overloaded(MAX_REPORTS, "reports"))
    }
}

/// An event stream's slot. The stream holds it, because a stream outlives its handler.
#[derive(Clone)]
pub struct StreamSlot {
    admission: Arc<Admission>,
    _slot: Arc<Slot>,
}

impl StreamSlot {
    /// Waits for a permit to query the database. Hold it for as long as the query runs.
    pub async fn read_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.admission.stream_reads.acquire().await.ok()
    }
}

impl Admission {
    pub fn new(app: Arc<App>, limits: Limits) -> Arc<Self> {
        let new_slots = || Slots::new(limits.at_once);
        Arc::new(Self {
            app,
            limits,
            working: new_slots(),
            waiting: new_slots(),
            streaming: new_slots(),
            lookups: Semaphore::new(MAX_TOKEN_LOOKUPS),
            hasher: RandomState::new(),
            stream_reads: Semaphore::new(MAX_STREAM_READS),
            reporting: Semaphore::new(MAX_REPORTS).into(),
        })
    }

    /// Takes an ordinary slot. If none is free, authenticates the caller and tries the reserve.
    async fn slot(
        &self,
        slots: &Arc<Slots>,
        bearer: Option<&Bearer>,
        what: &str,
    ) -> ApiResult<Slot> {
        let token = self.hasher.hash_one(bearer.map(|it| it.secret().expose_secret()));
        if let Some(slot) = slots.take(token) {
            return Ok(slot);
        }
        let reserved = async {
            let bearer = bearer.filter(|_| slots.may_use_reserve(token))?;
            let _permit = self.lookups.acquire().await.ok()?;
            slots.take_reserved(
                token,
                &app::authentication::authenticate(&self.app, bearer.secret()).await.ok()?,
            )
        };
        let slot = timeout(TOKEN_LOOKUP_TIMEOUT, reserved).await.ok().flatten();
        slot.ok_or_else(|| overloaded(self.limits.at_once, what))
    }
}

fn overloaded(limit: usize, what: &str) -> ApiError {
    let detail =
        format!("This replica is at its limit of {limit} {what} at once. Try again shortly.");
    ApiError::unavailable("overloaded", detail)
}

pub async fn admit(
    State(admission): State<Arc<Admission>>,
    mut request: Request,
    next: Next,
) -> ApiResult<Response> {
    let bearer = Bearer::of(request.headers()).ok();
    if request.uri().path() == "/v1/events/stream" {
        let slot = admission.slot(&admission.streaming, bearer.as_ref(), "streams").await?;
        request
            .extensions_mut()
            .insert(StreamSlot { admission: admission.clone(), _slot: slot.into() });
    }
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let is_waiting =
        request.method() == Method::GET && query.split('&').any(|it| it.starts_with("wait="));
    let (slots, time) = if is_waiting {
        (&admission.waiting, admission.limits.time + MAX_WAIT)
    } else {
        (&admission.working, admission.limits.time)
    };
    let _slot = match path {
        // An overloaded replica still reports ready. Removing it from the load balancer would only
        // overload the others.
        "/readyz" => None,
        _ if path.starts_with("/v1/") => {
            Some(admission.slot(slots, bearer.as_ref(), "requests").await?)
        }
        _ => return Ok(next.run(request).await),
    };
    request.extensions_mut().insert(Admitted { admission: admission.clone(), at: Instant::now() });
    let (is_read, has_begun) = (request.method().is_safe(), AtomicBool::new(false));
    let respond = async {
        has_begun.store(true, Ordering::Relaxed);
        next.run(request).await
    };
    tokio::select! {
        biased;
        () = admission.app.db_health.until_down() => Err(if is_read || !has_begun.load(Ordering::Relaxed) {
            ApiError::database_unavailable()
        } else {
            ApiError::database_lost()
        }),
        response = respond => Ok(response),
        () = tokio::time::sleep(time) => Err(ApiError::unavailable("request_timeout", format!(
            "The request timed out after {}. A change may have been made: read the resource before you repeat the request, or repeat it with an Idempotency-Key.",
            humantime::format_duration(time)
        ))),
    }
}
