use super::Unseen;

/// What a check has found so far. A look that fails does not take back what others have shown.
pub(super) struct Findings<T> {
    found: Vec<T>,
    unseen: Option<Unseen>,
}

impl<T> Findings<T> {
    pub fn new() -> Self {
        Self { found: Vec::new(), unseen: None }
    }

    pub fn add(&mut self, look: Result<impl IntoIterator<Item = T>, Unseen>) {
        match look {
            Ok(found) => self.found.extend(found),
            Err(why) => self.note_unseen(why),
        }
    }

    pub fn note_unseen(&mut self, why: Unseen) {
        if !matches!(self.unseen, Some(Unseen::Throttled(_))) {
            self.unseen = Some(why);
        }
    }

    /// An empty list is given only if every look worked.
    pub fn conclude(self) -> Result<Vec<T>, Unseen> {
        self.unseen.filter(|_| self.found.is_empty()).map_or(Ok(self.found), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_look_hides_no_finding_and_gives_no_pass() {
        let after = |first: Option<u8>| {
            let mut findings = Findings::new();
            findings.add(Ok(first));
            findings.add(Err::<Option<u8>, _>(Unseen::Because("Out of time".to_owned())));
            findings.conclude().ok()
        };
        assert_eq!((after(Some(1)), after(None)), (Some(vec![1]), None));
    }

    #[test]
    fn a_throttled_look_is_not_hidden_by_a_later_failure() {
        let mut findings = Findings::<u8>::new();
        let throttled = Unseen::Throttled(crate::domain::VendorError::own_limit("Full"));
        for why in [throttled, Unseen::Because("Forbidden".to_owned())] {
            findings.add(Err::<Option<u8>, _>(why));
        }
        assert!(matches!(findings.conclude(), Err(Unseen::Throttled(_))));
    }
}
