//! Builds a check from findings that differ in severity. The worst one decides its status.

use std::{cmp::Reverse, collections::BTreeSet};

use super::ReadError;
use crate::domain::{Check, CheckCode, CheckStatus, Severity, Time, first_few};

#[derive(Default)]
pub(super) struct Graded(BTreeSet<(Reverse<Severity>, String)>);

impl Graded {
    pub fn add(&mut self, severity: Severity, finding: String) {
        self.0.insert((Reverse(severity), finding));
    }

    /// What was read. A read that failed becomes a finding, unless it was throttled.
    pub fn or_unknown<T: Default>(&mut self, read: Result<T, ReadError>) -> Result<T, ReadError> {
        read.or_else(|why| {
            self.add(Severity::Unknown, why.unless_throttled().map_err(ReadError::Throttled)?);
            Ok(T::default())
        })
    }

    /// The message has the worst findings first, and then `summary`.
    pub fn into_check(self, code: CheckCode, summary: &str, now: Time) -> Check {
        let status = match self.0.first().map(|(Reverse(worst), _)| worst) {
            Some(Severity::Fail) => CheckStatus::Fail,
            Some(Severity::Unknown) => CheckStatus::Unknown,
            Some(Severity::Warn) => CheckStatus::Warn,
            Some(Severity::Inform) | None => CheckStatus::Pass,
        };
        let findings: Vec<_> = self.0.into_iter().map(|(_, finding)| finding).collect();
        let found =
            if findings.is_empty() { String::new() } else { format!("{}. ", first_few(&findings)) };
        code.is(status, format!("{found}{summary}").trim_end(), now)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
