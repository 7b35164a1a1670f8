//! Collects a check's findings across several reads, some of which may fail.

use super::ReadError;

/// What a check has found so far. A read that fails does not discard what other reads have found.
pub(super) struct Findings<T> {
    found: Vec<T>,
    error: Option<ReadError>,
}

impl<T> Findings<T> {
    pub fn new() -> Self {
        Self { found: Vec::new(), error: None }
    }

    pub fn add(&mut self, read: Result<impl IntoIterator<Item = T>, ReadError>) {
        match read {
            Ok(found) => self.found.extend(found),
            Err(why) => self.note_error(why),
        }
    }

    pub fn note_error(&mut self, why: ReadError) {
        if !matches!(self.error, Some(ReadError::Throttled(_))) {
            self.error = Some(why);
        }
    }

    /// The findings. With none, it fails if any read failed, so that a partial read cannot pass a
    /// check.
    pub fn conclude(self) -> Result<Vec<T>, ReadError> {
        self.error.filter(|_| self.found.is_empty()).map_or(Ok(self.found), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_read_keeps_other_findings_and_prevents_a_pass() {
        let after = |first: Option<u8>| {
            let mut findings = Findings::new();
            findings.add(Ok(first));
            findings.add(Err::<Option<u8>, _>(ReadError::Other("Out of time".to_owned())));
            findings.conclude().ok()
        };
        assert_eq!((after(Some(1)), after(None)), (Some(vec![1]), None));
    }

    #[test]
    fn a_throttled_read_is_not_hidden_by_a_later_failure() {
        let mut findings = Findings::<u8>::new();
        let throttled = ReadError::Throttled(crate::domain::VendorError::local_rate_limit("Full"));
        for why in [throttled, ReadError::Other("Forbidden".to_owned())] {
            findings.add(Err::<Option<u8>, _>(why));
        }
        assert!(matches!(findings.conclude(), Err(ReadError::Throttled(_))));
    }
}
