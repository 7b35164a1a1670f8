//! The names that release 0.1.0 exported for types and methods that are called something else here.
//! They keep programs that were written against that release compiling. Do not use them in new code.

use super::{
    AllLabels, ApplicableRules, Calendar, Check, CheckCode, Cluster, ControlPlane, History,
    MemberPlan, MemberState, Minor, Name, NotAllowed, Observation, Plan, Policy, Resource,
    RollMarker, Rollout, Terms, Time, Upgrade, VendorError, Version, WaitCode,
};

pub use super::{
    ApplicableRules as Guards, MemberSummary as Standing, PlanImpact as Outlook,
    RollMarker as Generation, RolloutAdmission as Turn, RolloutWithCounts as Tally,
    VendorMessage as VendorWords, VendorRules as Rules,
};

impl ApplicableRules<'_> {
    #[deprecated(note = "use `apply_to_plan`")]
    pub fn screen(&self, plan: &mut Plan, observed: &Observation, now: Time) {
        self.apply_to_plan(plan, observed, now);
    }
}

impl Calendar {
    #[deprecated(note = "use `applicable_rules`")]
    pub fn guards<'a>(&'a self, labels: &AllLabels, terms: &'a Terms) -> ApplicableRules<'a> {
        self.applicable_rules(labels, terms)
    }
}

impl Cluster {
    #[deprecated(note = "use `update_drift_and_conditions`")]
    pub fn work_out_drift(&mut self, history: &History) {
        self.update_drift_and_conditions(history);
    }
}

impl ControlPlane {
    #[deprecated(note = "use `emulated_minor`")]
    pub fn held_at(&self) -> Option<Minor> {
        self.emulated_minor()
    }
}

impl MemberPlan {
    #[deprecated(note = "use `for_retry`")]
    pub fn again(&self, last: Option<&Upgrade>) -> Option<Self> {
        self.for_retry(last)
    }
}

impl MemberState {
    #[deprecated(note = "use `counts_as_failure`")]
    pub fn spends_budget(self) -> bool {
        self.counts_as_failure()
    }
}

impl Name {
    #[deprecated(note = "use `with_hash_suffix`")]
    pub fn told_apart(text: &str, hash_input: &str) -> Self {
        Self::with_hash_suffix(text, hash_input)
    }
}

impl Plan {
    #[deprecated(note = "use `apply_checks`")]
    pub fn submit_to(&mut self, checks: Vec<Check>, waived: &[CheckCode]) {
        self.apply_checks(checks, waived);
    }
}

impl Policy {
    #[deprecated(note = "use `inherit_schedule`")]
    pub fn succeed(&mut self, old: Option<Self>, now: Time) {
        self.inherit_schedule(old, now);
    }
}

impl Resource<'_> {
    #[deprecated(note = "use `roll_marker_in`")]
    pub fn generation_in(self, observed: &Observation) -> Option<&RollMarker> {
        self.roll_marker_in(observed)
    }
}

impl RollMarker {
    #[deprecated(note = "use `ids_remaining_from`")]
    pub fn left_of(&self, older: &Self) -> usize {
        self.ids_remaining_from(older)
    }
}

impl Rollout {
    #[deprecated(note = "use `current_stage`")]
    pub fn front(&self) -> usize {
        self.current_stage()
    }

    #[deprecated(note = "use `is_done_or_needs_operator`")]
    pub fn is_at_rest(&self) -> bool {
        self.is_done_or_needs_operator()
    }

    #[deprecated(note = "use `ensure_active`")]
    pub fn ensure_going_on(&self) -> Result<(), NotAllowed> {
        self.ensure_active()
    }
}

impl Upgrade {
    #[deprecated(note = "use `fails_when_blocked`")]
    pub fn gives_way(&self) -> bool {
        self.fails_when_blocked()
    }

    #[deprecated(note = "use `wait_keeping_error`")]
    pub fn hold_on(&mut self, code: WaitCode, message: String, until: Option<Time>, now: Time) {
        self.wait_keeping_error(code, message, until, now);
    }

    #[deprecated(note = "use `is_done_or_needs_operator`")]
    pub fn is_at_rest(&self) -> bool {
        self.is_done_or_needs_operator()
    }

    #[deprecated(note = "use `ensure_active`")]
    pub fn ensure_going_on(&self) -> Result<(), NotAllowed> {
        self.ensure_active()
    }
}

impl VendorError {
    #[deprecated(note = "use `for_other_resource`")]
    pub fn beside_the_cluster(self) -> Self {
        self.for_other_resource()
    }
}

impl Version {
    #[deprecated(note = "use `normalised`")]
    pub fn tidied(self) -> Self {
        self.normalised()
    }
}
