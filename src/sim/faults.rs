//! Faults that wait for a matching request or operation.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::vendor::{CallKind, Inspection, Reply};
use super::work::{Fate, Work};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestFault {
    pub cluster: Option<String>,
    path_contains: Option<String>,
    #[serde(default)]
    times: Times,
    effect: RequestEffect,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum RequestEffect {
    Status {
        #[serde(deserialize_with = "final_status")]
        status: StatusCode,
        body: Option<Value>,
        retry_after: Option<u32>,
        #[serde(default)]
        applied: bool,
    },
    Html {
        #[serde(deserialize_with = "final_status")]
        status: StatusCode,
        #[serde(default)]
        applied: bool,
    },
    Drop {
        #[serde(default)]
        applied: bool,
    },
    Hold {
        #[serde(default)]
        applied: bool,
    },
    Truncate {},
    Huge {},
    /// The first answer that each request got under this fault, again.
    Stale {
        /// Go back to the answers of the stale fault before this one, as a replica that lags would.
        #[serde(default)]
        again: bool,
        #[serde(skip)]
        seen: StaleAnswers,
    },
}

type StaleAnswers = Arc<Mutex<HashMap<String, Reply>>>;

impl RequestEffect {
    pub fn reaches_vendor(&self) -> bool {
        match *self {
            RequestEffect::Status { applied, .. }
            | RequestEffect::Html { applied, .. }
            | RequestEffect::Drop { applied }
            | RequestEffect::Hold { applied } => applied,
            RequestEffect::Truncate {} | RequestEffect::Huge {} | RequestEffect::Stale { .. } => {
                true
            }
        }
    }
}

fn final_status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StatusCode, D::Error> {
    match u16::deserialize(deserializer)? {
        code @ 200..=599 => StatusCode::from_u16(code).map_err(de::Error::custom),
        _ => Err(de::Error::custom("status must be from 200 to 599")),
    }
}

#[derive(Debug, Default)]
pub struct RequestFaults {
    waiting: Vec<(CallKind, RequestFault)>,
    last_stale: StaleAnswers,
}

impl RequestFaults {
    pub fn add(&mut self, on: CallKind, mut fault: RequestFault) {
        if let RequestEffect::Stale { again, seen } = &mut fault.effect {
            if *again {
                seen.clone_from(&self.last_stale);
            }
            self.last_stale.clone_from(seen);
        }
        self.waiting.push((on, fault));
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
    }

    /// Spends one use of the oldest fault that matches.
    pub fn effect_on(&mut self, call: &Inspection, path: &str) -> Option<RequestEffect> {
        let index = self.waiting.iter().position(|(on, fault)| {
            *on == call.kind
                && admits(&fault.cluster, call.cluster.as_deref())
                && fault.path_contains.iter().all(|part| path.contains(part))
        })?;
        let (_, fault) = &mut self.waiting[index];
        let effect = fault.effect.clone();
        if fault.times.spend_was_last() {
            self.waiting.remove(index);
        }
        Some(effect)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkFault {
    pub cluster: Option<String>,
    node_pool: Option<String>,
    #[serde(default)]
    times: Times,
    effect: WorkEffect,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum WorkEffect {
    Fail { message: Option<String> },
    Stall {},
    Ignore {},
}

const USUAL_FAILURE: &str = "A replacement machine did not become healthy in time.";

#[derive(Debug, Default)]
pub struct WorkFaults(Vec<WorkFault>);

impl WorkFaults {
    pub fn add(&mut self, fault: WorkFault) {
        self.0.push(fault);
    }

    /// Spends one use of the oldest fault that matches.
    pub fn fate_of(&mut self, work: &Work) -> Fate {
        let Some(index) = self.0.iter().position(|fault| {
            admits(&fault.cluster, Some(&work.cluster))
                && admits(&fault.node_pool, work.change.pool())
        }) else {
            return Fate::Succeed;
        };
        let effect = self.0[index].effect.clone();
        if self.0[index].times.spend_was_last() {
            self.0.remove(index);
        }
        match effect {
            WorkEffect::Fail { message } => Fate::Fail(message.unwrap_or(USUAL_FAILURE.into())),
            WorkEffect::Stall {} => Fate::Stall,
            WorkEffect::Ignore {} => Fate::Ignore,
        }
    }
}

fn admits(filter: &Option<String>, actual: Option<&str>) -> bool {
    filter.is_none() || filter.as_deref() == actual
}

/// The uses left; `None` lasts until the faults are cleared.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
struct Times(Option<NonZeroU32>);

impl Default for Times {
    fn default() -> Times {
        Times(Some(NonZeroU32::MIN))
    }
}

impl Times {
    fn spend_was_last(&mut self) -> bool {
        let Some(left) = self.0 else { return false };
        self.0 = NonZeroU32::new(left.get() - 1);
        self.0.is_none()
    }
}
