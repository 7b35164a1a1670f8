//! Quick refusals, where a request would otherwise queue or hang.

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
    Answer, ApiError,
    access::Bearer,
    extract::LONGEST_WAIT,
    slots::{Slot, Slots},
};
use crate::app::App;

const STREAM_READS: usize = 2;
const REPORTS_AT_ONCE: usize = 16;
const LONGEST_QUEUE_FOR_A_REPORT: Duration = Duration::from_secs(10);
const LOOKUPS_AT_ONCE: usize = 8;
const LONGEST_LOOKUP: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub at_once: usize,
    pub time: Duration,
}

pub struct Gate {
    app: Arc<App>,
    limits: Limits,
    working: Arc<Slots>,
    /// Apart, so that callers who only wait for an upgrade cannot keep anyone from pausing it.
    waiting: Arc<Slots>,
    streaming: Arc<Slots>,
    /// For finding out who asks when the slots are taken, so that made-up tokens cannot flood Postgres.
    lookups: Semaphore,
    hasher: RandomState,
    /// One event wakes every stream, and they must not take every connection for lists.
    stream_reads: Semaphore,
    reporting: Arc<Semaphore>,
}

/// What a request was let in with.
#[derive(Clone)]
pub struct Admitted {
    gate: Arc<Gate>,
    at: Instant,
}

impl Admitted {
    /// When a request hands the rest of its work to the workers, with time left to store it and answer.
    pub fn hand_over_at(&self) -> Instant {
        self.at + self.gate.limits.time * 3 / 4
    }

    /// When a request that cannot hand its work over gives up, just in time to say why.
    pub fn give_up_at(&self) -> Instant {
        self.at + self.gate.limits.time * 19 / 20
    }

    /// To be held until the report has been sent, which outlasts its handler.
    pub async fn place_to_report(&self) -> Answer<OwnedSemaphorePermit> {
        let place =
            timeout(LONGEST_QUEUE_FOR_A_REPORT, self.gate.reporting.clone().acquire_owned());
        place.await.ok().and_then(Result::ok).ok_or_else(|| overloaded(REPORTS_AT_ONCE, "reports"))
    }
}

/// A stream outlives its handler, and takes this along.
#[derive(Clone)]
pub struct StreamPlace {
    gate: Arc<Gate>,
    _slot: Arc<Slot>,
}

impl StreamPlace {
    /// To be held while the stream reads the database.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.gate.stream_reads.acquire().await.ok()
    }
}

impl Gate {
    pub fn new(app: Arc<App>, limits: Limits) -> Arc<Self> {
        let room = || Slots::new(limits.at_once);
        Arc::new(Self {
            app,
            limits,
            working: room(),
            waiting: room(),
            streaming: room(),
            lookups: Semaphore::new(LOOKUPS_AT_ONCE),
            hasher: RandomState::new(),
            stream_reads: Semaphore::new(STREAM_READS),
            reporting: Semaphore::new(REPORTS_AT_ONCE).into(),
        })
    }

    async fn slot(&self, slots: &Arc<Slots>, bearer: Option<&Bearer>, what: &str) -> Answer<Slot> {
        let token = self.hasher.hash_one(bearer.map(|it| it.secret().expose_secret()));
        if let Some(slot) = slots.take(token) {
            return Ok(slot);
        }
        let reserved = async {
            let bearer = bearer.filter(|_| slots.holds_few(token))?;
            let _turn = self.lookups.acquire().await.ok()?;
            slots.take_reserved(token, &self.app.authenticate(bearer.secret()).await.ok()?)
        };
        let slot = timeout(LONGEST_LOOKUP, reserved).await.ok().flatten();
        slot.ok_or_else(|| overloaded(self.limits.at_once, what))
    }
}

fn overloaded(limit: usize, what: &str) -> ApiError {
    let detail =
        format!("This replica is at its limit of {limit} {what} at once. Try again shortly.");
    ApiError::unavailable("overloaded", detail)
}

pub async fn admit(
    State(gate): State<Arc<Gate>>,
    mut request: Request,
    next: Next,
) -> Answer<Response> {
    let bearer = Bearer::of(request.headers()).ok();
    if request.uri().path() == "/v1/events/stream" {
        let slot = gate.slot(&gate.streaming, bearer.as_ref(), "streams").await?;
        request.extensions_mut().insert(StreamPlace { gate: gate.clone(), _slot: slot.into() });
    }
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let is_waiting =
        request.method() == Method::GET && query.split('&').any(|it| it.starts_with("wait="));
    let (room, time) = match is_waiting {
        true => (&gate.waiting, gate.limits.time + LONGEST_WAIT),
        false => (&gate.working, gate.limits.time),
    };
    let _place = match path {
        // A full replica is still ready: taking it out would only fill the others.
        "/readyz" => None,
        _ if path.starts_with("/v1/") => Some(gate.slot(room, bearer.as_ref(), "requests").await?),
        _ => return Ok(next.run(request).await),
    };
    request.extensions_mut().insert(Admitted { gate: gate.clone(), at: Instant::now() });
    let (is_read, has_begun) = (request.method().is_safe(), AtomicBool::new(false));
    let respond = async {
        has_begun.store(true, Ordering::Relaxed);
        next.run(request).await
    };
    tokio::select! {
        biased;
        () = gate.app.pulse.stopped() => Err(if is_read || !has_begun.load(Ordering::Relaxed) {
            ApiError::database_unavailable()
        } else {
            ApiError::database_lost()
        }),
        response = respond => Ok(response),
        () = tokio::time::sleep(time) => Err(ApiError::unavailable("request_timeout", format!(
            "The request was given up after {}. A change may have been made: read first, or repeat it with an Idempotency-Key.",
            humantime::format_duration(time)
        ))),
    }
}
